import { mkdtempSync, readFileSync, rmSync, watchFile, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';

const POLL_MS = 100;
/** The debounce before a reload. It is longer than a poll, so that files saved together cause one reload. */
const SETTLE_MS = 150;

const asModule = (code: string): string => `data:text/javascript,${encodeURIComponent(code)}`;

/** A module for the server's process, which adds each file that it loads to `list`. */
function reporter(list: string): string {
  const hooks = asModule(`
    import { appendFileSync } from 'node:fs';
    import { fileURLToPath } from 'node:url';
    export function report(file) {
      if (!/[\\\\/]node_modules[\\\\/]/.test(file)) appendFileSync(${JSON.stringify(list)}, file + '\\n');
    }
    export function load(url, context, next) {
      if (url.startsWith('file:')) report(fileURLToPath(url));
      return next(url, context);
    }`);
  return asModule(`
    import Module from 'node:module';
    import { load, report } from ${JSON.stringify(hooks)};
    if (Module.registerHooks) Module.registerHooks({ load });
    else Module.register(${JSON.stringify(hooks)});
    const original = Module.prototype.load;
    Module.prototype.load = function (file) {
      report(file);
      return original.call(this, file);
    };`);
}

/**
 * Watches the files that a server has loaded, and none that it merely writes. It polls by path, which also
 * works when an editor saves by renaming, when a build replaces a folder, and on a container's mounts.
 * Returns the options for Node that make the server's process report its files.
 */
export function watchSources(entry: string, onchange: () => unknown, isBroken: () => boolean): string[] {
  const watched = new Set<string>();
  let timer: NodeJS.Timeout | undefined;
  const watch = (path: string, shouldReload: () => boolean): void => {
    if (watched.has(path)) return;
    watched.add(path);
    watchFile(path, { interval: POLL_MS }, (now, before) => {
      const isSame = now.mtimeMs === before.mtimeMs && now.ino === before.ino && now.size === before.size;
      if (isSame || !shouldReload()) return;
      clearTimeout(timer);
      timer = setTimeout(onchange, SETTLE_MS);
    });
  };
  const add = (file: string): void => {
    watch(file, () => true);
    // While the server fails to start, a new file in the folder may be a missing import.
    watch(dirname(file), isBroken);
  };

  const list = join(mkdtempSync(join(tmpdir(), 'mcpwire-dev-')), 'loaded');
  process.once('exit', () => rmSync(dirname(list), { recursive: true, force: true }));
  writeFileSync(list, '');
  add(entry);
  watchFile(list, { interval: POLL_MS }, () => {
    for (const file of readFileSync(list, { encoding: 'utf8', flag: 'a+' }).split('\n').slice(0, -1)) add(file);
  });
  return ['--import', reporter(list)];
}
