<!-- A pointer argument: how large its buffer is, and what is in it. -->
<script lang="ts">
  import { capitalised } from '../lib/words';
  import Box from './Box.svelte';
  import { isTable, listOf, valueOf } from './typed';

  interface Props {
    name: string;
    value: unknown;
    /** A `void *` does not say what it points at. */
    needsType: boolean;
    dataFiles: string[];
    onchange: (value: unknown) => void;
  }
  const { name, value, needsType, dataFiles, onchange }: Props = $props();

  const CONTENTS = {
    unwritten: 'Unwritten',
    fill: 'One value',
    iota: 'Counting',
    random: 'Random',
    values: 'Listed',
    file: 'A file',
    alias: 'Same as',
    null: 'Null',
  };
  /** The keys that each kind of contents takes, with their labels and what they start as. */
  const KEYS: Record<string, [key: string, label: string, first?: unknown][]> = {
    fill: [['fill', 'Value', 0]],
    iota: [
      ['iota', 'From', 0],
      ['step', 'Step'],
    ],
    random: [
      ['random', 'Seed', 1],
      ['min', 'Min'],
      ['max', 'Max'],
    ],
    values: [['values', 'Values', [1, 2, 3]]],
    alias: [['alias', 'Argument', '']],
  };

  const table = $derived(isTable(value) ? value : Array.isArray(value) ? { values: value } : {});
  // svelte-ignore state_referenced_locally (The choice must outlast a box that is emptied for a moment.)
  let contents = $state(value === 'null' ? 'null' : (Object.keys(CONTENTS).find((key) => key in table) ?? 'unwritten'));
  const isSized = (filling: string): boolean => !['values', 'file', 'alias', 'null'].includes(filling);
  /** The keys that a launch file gave, beyond those that its contents have boxes for. */
  const otherKeys = $derived.by(() => {
    const boxed = [
      contents,
      ...(KEYS[contents] ?? []).map(([key]) => key),
      ...(isSized(contents) ? ['len', 'shape'] : []),
    ];
    return Object.keys(table).filter((key) => !boxed.includes(key) && !(needsType && key === 'type'));
  });

  function choose(filling: string): void {
    contents = filling;
    const size = isSized(filling) ? (table.shape ? { shape: table.shape } : { len: table.len ?? 256 }) : {};
    const firsts =
      filling === 'file'
        ? { file: dataFiles[0] }
        : Object.fromEntries((KEYS[filling] ?? []).map(([key, , first]) => [key, first]));
    onchange(filling === 'null' ? 'null' : { ...size, ...('type' in table && { type: table.type }), ...firsts });
  }

  function resize(extents: unknown): void {
    const shape = extents as unknown[] | undefined;
    onchange({
      ...table,
      len: shape?.length === 1 ? shape[0] : undefined,
      shape: shape?.length === 1 ? undefined : shape,
    });
  }
</script>

<div class="row">
  <label class="field">
    Contents
    <select aria-label="Contents of {name}" value={contents} onchange={(event) => choose(event.currentTarget.value)}>
      {#each Object.entries(CONTENTS) as [filling, text] (filling)}<option value={filling}>{text}</option>{/each}
    </select>
  </label>
  {#key contents}
    {#if isSized(contents)}<Box
        label="Shape"
        name="Shape of {name}"
        value={table.shape ?? table.len}
        read={listOf}
        placeholder="16, 128"
        onchange={resize}
      />{/if}
    {#if needsType && contents !== 'null'}<Box
        label="Type"
        name="Type of {name}"
        value={table.type}
        placeholder="float"
        onchange={(type) => onchange({ ...table, type })}
      />{/if}
    {#each KEYS[contents] ?? [] as [key, label] (key)}
      <Box
        {label}
        name="{label} of {name}"
        value={table[key]}
        read={(text) => (key === 'values' && !text.includes('[') ? listOf(text) : valueOf(text))}
        onchange={(typed) => onchange({ ...table, [key]: typed })}
      />
    {/each}
    {#each otherKeys as key (key)}
      <Box
        label={capitalised(key)}
        name="{capitalised(key)} of {name}"
        value={Array.isArray(table[key]) ? JSON.stringify(table[key]) : table[key]}
        onchange={(typed) => onchange({ ...table, [key]: typed })}
      />
    {/each}
    {#if contents === 'file'}
      <label class="field grow">
        File
        <select
          aria-label="File of {name}"
          value={table.file ?? ''}
          onchange={(event) => onchange({ ...table, file: event.currentTarget.value })}
        >
          {#if table.file && !dataFiles.includes(String(table.file))}
            <option value={table.file}>{table.file} (not added)</option>
          {/if}
          <option value="" hidden>{dataFiles.length ? 'choose' : 'add a .npy or raw file first'}</option>
          {#each dataFiles as file (file)}<option>{file}</option>{/each}
        </select>
      </label>
    {/if}
  {/key}
</div>

<style>
  div {
    gap: 6px;
    font-size: 11.5px;
  }
  .field:not(.grow) {
    flex: none;
  }
</style>
