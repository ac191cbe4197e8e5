// Files from a person's disk. Until it is typed in, a file goes to the daemon byte for byte, whatever it looks like.

import type { FileContent } from '../api/types';

const KERNEL_SOURCE = /\.(cu|cl)$/i;
const CODE = /\.(cu|cuh|cl|clh|ocl|c|cc|cpp|cxx|h|hh|hpp|hxx|inc|inl)$/i;
const DATA = /\.(npy|bin|raw|dat)$/i;
/** What no text has. It also keeps UTF-16 out of the editor, so that the daemon can say what is wrong with it. */
const BINARY = /[^\t-\r -\uffff]/;
const MAX_TEXT_BYTES = 8 << 20;

export interface DraftFile {
  /** What the editor shows, if it can. */
  text?: string;
  /** The bytes as they were read, until the text is changed. */
  base64?: string;
}

/** A file, by its path from the folder that was picked or dropped. */
export interface Picked {
  path: string;
  file: File;
}

export const isKernelSource = (name: string): boolean => KERNEL_SOURCE.test(name);
export const isCode = (name: string): boolean => CODE.test(name);

export function contentOf({ text = '', base64 }: DraftFile): FileContent {
  return base64 === undefined ? text : { base64 };
}

function base64Of(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).replace(/^[^,]*,?/, ''));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

export async function readFile(file: File): Promise<DraftFile> {
  const mayBeText = !DATA.test(file.name) && file.size <= MAX_TEXT_BYTES;
  const text = mayBeText ? new TextDecoder().decode(await file.arrayBuffer()) : undefined;
  return { base64: await base64Of(file), text: text !== undefined && BINARY.test(text) ? undefined : text };
}

export function picked(files: File[]): Picked[] {
  return files.map((file) => ({ path: file.webkitRelativePath || file.name, file }));
}

async function walk(entry: FileSystemEntry): Promise<Picked[]> {
  if (entry.isFile) {
    const file = await new Promise<File>((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject));
    return [{ path: entry.fullPath.slice(1), file }];
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const found: Picked[] = [];
  for (;;) {
    // Each call gives only the next hundred.
    const batch = await new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
    if (!batch.length) return found;
    found.push(...(await Promise.all(batch.map(walk))).flat());
  }
}

/** Call this during the drop's own event, after which the browser empties the transfer. */
export async function dropped({ items }: DataTransfer): Promise<Picked[]> {
  const walks = [...items].map((item) => {
    const entry = item.webkitGetAsEntry();
    const file = item.getAsFile();
    return entry ? walk(entry) : Promise.resolve(file ? picked([file]) : []);
  });
  return (await Promise.all(walks)).flat();
}

/** Leaves out hidden folders. One folder that holds a kernel is the project itself, and any other is a part of it. */
export function inProject(files: Picked[]): Picked[] {
  const shown = files.filter(({ path }) => !/(^|\/)\.[^/]*\//.test(path));
  const top = /^[^/]+\//.exec(shown[0]?.path ?? '')?.[0] ?? '';
  const isProject = shown.every(({ path }) => path.startsWith(top)) && shown.some(({ path }) => isKernelSource(path));
  return isProject ? shown.map(({ path, file }) => ({ path: path.slice(top.length), file })) : shown;
}

/** The likeliest launch file. A folder has other TOML and JSON too, so there it takes a telling name. */
export function launchAmong(files: Picked[], isFolder: boolean): Picked | undefined {
  const named = (pattern: RegExp): Picked[] =>
    files.filter(({ path }) => pattern.test(path)).sort((first, second) => first.path.length - second.path.length);
  const likely = isFolder
    ? named(/^(?!(.*\/)?(Cargo|pyproject)\.toml$).*\.(toml|sim)$/i)
    : named(/\.(toml|sim|json)$/i);
  return named(/(^|\/)launch\.(toml|json)$/i)[0] ?? likely[0];
}
