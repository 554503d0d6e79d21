// A peer written from docs/protocol.md. It prints a line of JSON for each thing that it has checked.
//
//     node listener.js ADDRESS

import { createHash, createPublicKey, generateKeyPairSync, sign, verify } from 'node:crypto'

// js-libp2p expects Node 22, and this is all that it misses in Node 20.
Promise.withResolvers ??= function () {
  const result = {}
  result.promise = new Promise((resolve, reject) => Object.assign(result, { resolve, reject }))
  return result
}

const { gossipsub } = await import('@libp2p/gossipsub')
const { identify } = await import('@libp2p/identify')
const { noise } = await import('@libp2p/noise')
const { tcp } = await import('@libp2p/tcp')
const { lpStream } = await import('@libp2p/utils')
const { yamux } = await import('@libp2p/yamux')
const { decode, encode } = await import('@msgpack/msgpack')
const { multiaddr } = await import('@multiformats/multiaddr')
const { createLibp2p } = await import('libp2p')

const hash = (...parts) => createHash('sha256').update(Buffer.concat(parts)).digest()
const hex = (bytes) => Buffer.from(bytes).toString('hex')
const report = (line) => console.log(JSON.stringify(line))

const peer = await createLibp2p({
  transports: [tcp()],
  connectionEncrypters: [noise()],
  streamMuxers: [yamux()],
  services: { identify: identify(), pubsub: gossipsub() }
})
const connection = await peer.dial(multiaddr(process.argv[2]))
const requests = lpStream(await connection.newStream('/acdc-node/requests/1'), {
  maxDataLength: 4 << 20
})

async function ask (name, argument) {
  await requests.write(encode([name, argument]))
  return decode((await requests.read()).subarray())
}

const experiment = await ask('experiment', null)
const id = hash(experiment)
const hello = await ask('hello', { experiment: id })
report({ experiment: hex(hello.experiment), domain: decode(experiment).domain })

function signedBytes ([key, slot, version, payload]) {
  const number = Buffer.alloc(8)
  number.writeBigUInt64BE(BigInt(version))
  const name = Buffer.from(slot)
  const length = Buffer.of(name.length)
  return Buffer.concat([Buffer.from('acdc-node/record/1'), id, key, number, length, name, payload])
}

function check (record, by) {
  const [key, slot, , payload, signature] = record
  const x = Buffer.from(key).toString('base64url')
  const author = createPublicKey({ format: 'jwk', key: { kty: 'OKP', crv: 'Ed25519', x } })
  const signed = signedBytes(record)
  if (!verify(null, signed, author, signature)) throw new Error(`${slot} is forged`)
  const warrior = slot.startsWith('champion/') ? hex(hash(decode(payload).candidate.code)) : null
  report({ by, slot, hash: hex(hash(signed)), warrior })
  return hash(signed)
}

// Catch-up from an empty store. Returns the prefix's hash, computed from the records received.
async function fetchUnder (prefix) {
  const hashes = []
  if (prefix.length < 64) {
    const [children] = await ask('compare', [[prefix, hash().subarray(0, 16)]])
    for (const [child] of children ?? []) hashes.push(await fetchUnder(child))
  } else {
    const key = Buffer.from(prefix, 'hex')
    const [inventory] = await ask('inventory', [key])
    const wanted = Object.keys(inventory).sort().map((slot) => [key, slot])
    while (wanted.length > 0) {
      const records = await ask('get', wanted.slice(0, 128))
      wanted.splice(0, records.length)
      hashes.push(...records.map((record) => check(record, 'catch-up')))
    }
  }
  return hash(...hashes)
}

const digest = hex(await fetchUnder(''))
await requests.unwrap().close()

// Each champion that comes as a hint is published again, under a key of our own.
const { publicKey, privateKey } = generateKeyPairSync('ed25519')
const ourKey = Buffer.from(publicKey.export({ format: 'jwk' }).x, 'base64url')
const topic = `/acdc-node/records/1/${hex(id)}`
const { pubsub } = peer.services
let version = 0

pubsub.addEventListener('message', async ({ detail }) => {
  for (const record of decode(detail.data)) {
    check(record, 'hint')
    if (record[1].startsWith('champion/')) {
      const ours = [ourKey, record[1], ++version, record[3]]
      ours.push(sign(null, signedBytes(ours), privateKey))
      await pubsub.publish(topic, encode([ours]))
      check(ours, 'us')
    }
  }
})
pubsub.subscribe(topic)
while (pubsub.getMeshPeers(topic).length === 0) await new Promise((resolve) => setTimeout(resolve, 50))
report({ digest })
