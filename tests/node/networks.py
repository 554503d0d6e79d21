"""A folder whose records a test writes itself, as if they had come from peers."""

from contextlib import contextmanager

from gossip import Identity
from gossip.blobs import LocalBlobs
from node.progress import PROGRESS, Progress
from node.storage.experiment import Experiment
from node.storage.folder import open_folder
from tests.corewar.redqueen.bench import Bench


def author(number):
    return Identity(number.to_bytes(32))


class Written(Bench):
    def __init__(self, folder, name, **changes):
        super().__init__(**changes)
        self.path = folder.path
        self.experiment = Experiment.new(name, self.settings)
        folder.adopt(self.experiment)
        LocalBlobs(folder.database)
        self.store = self.experiment.open_store(folder.database)

    def send_progress(self, author, at, **figures):
        values = {"backend": "genetic", "state": "active", "sent_at": at, "worked_at": at}
        self.store.write(author, {PROGRESS: Progress(**values | figures).encode()})


@contextmanager
def written_network(path, name="small"):
    with open_folder(path) as folder:
        yield Written(folder, name)
