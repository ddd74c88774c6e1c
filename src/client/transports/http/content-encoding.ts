// Decompresses `node:http` response bodies by their `Content-Encoding`, with the same rules as Node's `fetch`.
import type { Duplex, Readable } from 'node:stream';
import type * as Zlib from 'node:zlib';

/** The most encodings on one response, since each needs a decoder and its memory. */
const MAX_CODINGS = 5;

export type Decoder = (zlib: typeof Zlib, first: Buffer) => Duplex;

/** Options that make zlib return what it has decoded from a truncated body, and not fail. */
const lenient = ({ constants }: typeof Zlib): Zlib.ZlibOptions => ({ finishFlush: constants.Z_SYNC_FLUSH });
const gunzip: Decoder = (zlib) => zlib.createGunzip(lenient(zlib));

const DECODERS = new Map<string, Decoder>([
  ['gzip', gunzip],
  ['x-gzip', gunzip],
  // Some servers leave out the zlib header, whose first byte names method 8.
  ['deflate', (zlib, [byte = 0]) => ((byte & 0x0f) === 8 ? zlib.createInflate : zlib.createInflateRaw)(lenient(zlib))],
  ['br', (zlib) => zlib.createBrotliDecompress({ finishFlush: zlib.constants.BROTLI_OPERATION_FLUSH })],
]);

/** Returns a decoder for each encoding, or undefined if any is unknown (some servers send `utf-8`). */
export function decodersFor(contentEncoding: string | undefined): Decoder[] | undefined {
  const codings = contentEncoding?.toLowerCase().split(',');
  if (codings && codings.length > MAX_CODINGS) throw new Error(`The reply has more than ${MAX_CODINGS} encodings`);
  const decoders = codings?.map((coding) => DECODERS.get(coding.trim()));
  return decoders?.every((decoder) => decoder !== undefined) ? decoders : undefined;
}

export function decode(source: Readable, decoder: Decoder): Readable {
  const { PassThrough, pipeline } = process.getBuiltinModule('node:stream');
  const output = new PassThrough();
  const endEmpty = (): unknown => output.end();
  source.on('error', (error) => output.destroy(error)).once('end', endEmpty);
  output.once('close', () => source.destroy());
  source.once('data', (first: Buffer) => {
    const decoding = decoder(process.getBuiltinModule('node:zlib'), first);
    decoding.write(first);
    pipeline(source.off('end', endEmpty), decoding, output, () => undefined);
  });
  return output;
}
