<!-- A pointer argument: how large its buffer is, and what is in it. -->
<script lang="ts">
  import Box from './Box.svelte';
  import { isTable, listOf, valueOf } from './typed';

  interface Props {
    name: string;
    value: unknown;
    /** A `void *` does not say what it points at. */
    needsType: boolean;
    arrays: string[];
    onchange: (value: unknown) => void;
  }
  const { name, value, needsType, arrays, onchange }: Props = $props();

  const CONTENTS = {
    unwritten: 'Unwritten',
    fill: 'One value',
    iota: 'Counting',
    random: 'Random',
    values: 'Listed',
    file: '.npy file',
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
  const isSized = (own: string): boolean => !['values', 'file', 'alias', 'null'].includes(own);

  function choose(own: string): void {
    contents = own;
    const size = isSized(own) ? (table.shape ? { shape: table.shape } : { len: table.len ?? 256 }) : {};
    const firsts =
      own === 'file'
        ? { file: arrays[0] }
        : Object.fromEntries((KEYS[own] ?? []).map(([key, , first]) => [key, first]));
    onchange(own === 'null' ? 'null' : { ...size, type: table.type, ...firsts });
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
      {#each Object.entries(CONTENTS) as [own, text] (own)}<option value={own}>{text}</option>{/each}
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
        onchange={(own) => onchange({ ...table, [key]: own })}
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
          <option value="" hidden>{arrays.length ? 'choose' : 'add a .npy file first'}</option>
          {#each arrays as array (array)}<option>{array}</option>{/each}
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
