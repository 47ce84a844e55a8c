// sharp for the width benchmark: node width_sharp.mjs PORT DIR
// GET /?work=JSON, with {input, options, calls}: the name of a file in DIR or a list of them, the constructor's options,
// and [method, ...arguments] for each step. The answer is the picture, or its metadata if there are no steps.
import { createServer } from 'node:http';
import { basename, join } from 'node:path';
import sharp from 'sharp';

const [port, dir] = process.argv.slice(2);
sharp.concurrency(1);
sharp.cache(false);

const path = (name) => join(dir, basename(name));

function step(pipeline, [method, ...parameters]) {
  if (method === 'toFile') throw new Error('this server writes no files');
  if (method === 'composite') return pipeline.composite([{ ...parameters[0], input: path(parameters[0].input) }]);
  return pipeline[method](...parameters);
}

createServer(async (request, response) => {
  try {
    const { input, options, calls } = JSON.parse(new URL(request.url, 'http://localhost').searchParams.get('work'));
    const opened = sharp(Array.isArray(input) ? input.map(path) : path(input), options);
    response.end(calls.length ? await calls.reduce(step, opened).toBuffer() : JSON.stringify(await opened.metadata()));
  } catch (error) {
    response.writeHead(500).end(String(error));
  }
}).listen(Number(port), '127.0.0.1');
