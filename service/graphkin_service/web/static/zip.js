// Several files as one zip archive without compression, since an upload is a single file.

const UTF8_NAMES = 0x800;
const FIRST_DAY = 0x21; // of 1980, the earliest that the format has
const CRC_TABLE = new Uint32Array(256).map((_, value) => {
  for (let bit = 0; bit < 8; bit++) value = (value >>> 1) ^ (value & 1 ? 0xedb88320 : 0);
  return value;
});

const crc32 = (bytes) =>
  ~bytes.reduce((crc, byte) => (crc >>> 8) ^ CRC_TABLE[(crc ^ byte) & 0xff], -1);
const short = (value) => [value & 0xff, (value >>> 8) & 0xff];
const long = (value) => [...short(value), ...short(value >>> 16)];
const zeros = (count) => Array(count).fill(0);
const record = (...fields) => new Uint8Array(fields.flat(2));

export async function zipOf(files) {
  const [entries, directory] = [[], []];
  let offset = 0;
  for (const file of files) {
    const bytes = new Uint8Array(await file.arrayBuffer());
    const name = [...new TextEncoder().encode(file.name)];
    const facts = [
      ...[20, UTF8_NAMES, 0, 0, FIRST_DAY].map(short),
      ...[crc32(bytes), bytes.length, bytes.length].map(long),
      ...[name.length, 0].map(short),
    ];
    const header = record(long(0x04034b50), facts, name);
    entries.push(header, bytes);
    directory.push(record(long(0x02014b50), short(20), facts, zeros(10), long(offset), name));
    offset += header.length + bytes.length;
  }
  const [count, size] = [short(files.length), new Blob(directory).size];
  const end = record(long(0x06054b50), zeros(4), count, count, long(size), long(offset), zeros(2));
  return new Blob([...entries, ...directory, end]);
}
