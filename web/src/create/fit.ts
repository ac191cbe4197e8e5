// Keeps a launch's arguments in step with a kernel that is being edited. The form shows what comes out, and that is
// what is sent. What the kernel never took is left alone, for the daemon to judge as the command line would.

import type { Field, Form } from '../api/types';
import { isTable } from './typed';

/** The kinds of form that each parameter or member, by its path, has had in any compile so far. */
export type Seen = Readonly<Record<string, readonly Form['kind'][]>>;

const pathOf = (owner: string, name: string): string => `${owner}.${name}`;

export function noting(seen: Seen, fields: Field[], owner = ''): Seen {
  return fields.reduce((known, { name, form }) => {
    const path = pathOf(owner, name);
    const noted = { ...known, [path]: [...new Set([...(known[path] ?? []), form.kind])] };
    return form.kind === 'struct' ? noting(noted, form.members, path) : noted;
  }, seen);
}

/** Whether the form has boxes for the value. */
export function suits(value: unknown, form: Form): boolean {
  switch (form.kind) {
    case 'buffer':
      return value === 'null' || Array.isArray(value) || (isTable(value) && !('local_len' in value));
    case 'local':
      return isTable(value) && 'local_len' in value;
    case 'struct':
      return isTable(value);
    case 'list':
    case 'other':
      return typeof value === 'object';
    case 'bool':
      return typeof value === 'boolean';
    default:
      return typeof value !== 'object' && value !== 'null';
  }
}

function fitValue(value: unknown, { form, example }: Field, seen: Seen, path: string): unknown {
  const hasChangedKind = (seen[path]?.length ?? 0) > 1;
  if (value === undefined || (hasChangedKind && !suits(value, form))) return example;
  return form.kind === 'struct' && isTable(value) ? fitTable(value, form.members, seen, path) : value;
}

export function fitTable(
  table: Record<string, unknown>,
  fields: Field[],
  seen: Seen,
  owner = '',
): Record<string, unknown> {
  const strangers = Object.entries(table).filter(([name]) => !seen[pathOf(owner, name)]);
  // A form has only a union's first member, and the stranger may be another.
  const wanted = fields.filter(({ name }) => !owner || !strangers.length || name in table);
  const values = wanted.map((field) => [
    field.name,
    fitValue(table[field.name], field, seen, pathOf(owner, field.name)),
  ]);
  return Object.fromEntries([...values, ...strangers]);
}
