// Ids that sort in order of time, and are never the same in two tabs. `crypto.randomUUID` needs HTTPS.

const TAB = Math.random().toString(36).slice(2);
let count = 0;

export function freshId(): string {
  count += 1;
  return `${Date.now()}-${String(count).padStart(9, '0')}-${TAB}`;
}
