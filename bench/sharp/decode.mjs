// Decodes standard input for the scorer, as upright sRGB: width and height (u32, little-endian), then RGBA bytes.
import { buffer } from 'node:stream/consumers';
import sharp from 'sharp';

const { data, info } = await sharp(await buffer(process.stdin))
  .autoOrient()
  .toColourspace('srgb')
  .ensureAlpha()
  .raw()
  .toBuffer({ resolveWithObject: true });
const header = Buffer.alloc(8);
header.writeUInt32LE(info.width, 0);
header.writeUInt32LE(info.height, 4);
process.stdout.write(header);
process.stdout.write(data);
