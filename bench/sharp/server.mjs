// The sharp contestant: node server.mjs PORT DIR
// GET /FILE?w=WIDTH&fmt=jpeg|webp|avif|png[&q=QUALITY][&effort=N]
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { basename, join } from 'node:path';
import sharp from 'sharp';

const [port, dir] = process.argv.slice(2);
sharp.concurrency(1);
sharp.cache(false);

const defaults = {
  jpeg: { quality: 80, progressive: true },
  webp: { quality: 75, effort: 4 },
  avif: { quality: 50, effort: 3 },
  png: {},
};

createServer(async (request, response) => {
  try {
    const { pathname, searchParams: query } = new URL(request.url, 'http://localhost');
    const format = query.get('fmt');
    const options = { ...defaults[format] };
    if (query.has('q')) options.quality = Number(query.get('q'));
    if (query.has('effort')) options.effort = Number(query.get('effort'));
    const body = await sharp(await readFile(join(dir, basename(pathname))))
      .autoOrient()
      .resize({ width: Number(query.get('w')), withoutEnlargement: true })
      .toFormat(format, options)
      .toBuffer();
    response.writeHead(200, { 'content-type': `image/${format}`, 'content-length': body.length });
    response.end(body);
  } catch (error) {
    response.writeHead(500).end(String(error));
  }
}).listen(Number(port), '127.0.0.1');
