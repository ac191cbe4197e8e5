<!-- One parameter or member, asked for in the way that its type calls for. -->
<script lang="ts">
  import type { Field } from '../api/types';
  import BufferFields from './BufferFields.svelte';
  import Fields from './Fields.svelte';
  import { suits } from './fit';
  import { isTable, scalarOf, textOf, valueOf } from './typed';

  interface Props {
    field: Field;
    /** `box.width` */
    path: string;
    value: unknown;
    dataFiles: string[];
    onchange: (value: unknown) => void;
  }
  const { field, path, value, dataFiles, onchange }: Props = $props();
  const { form } = $derived(field);
  // svelte-ignore state_referenced_locally (Rewriting the text as it is typed would turn `1.` into `1`.)
  const first = textOf(field.form.kind === 'local' && isTable(value) ? value.local_len : value);
  // svelte-ignore state_referenced_locally (A value that has no boxes of its own keeps its plain one while it is typed.)
  const hasBoxes = suits(value, field.form);
</script>

<div class={{ tall: hasBoxes && (form.kind === 'buffer' || form.kind === 'struct') }}>
  <span class="mono clip" title={field.type}><span class="tok-typeName">{field.type}</span> <b>{field.name}</b></span>
  {#if hasBoxes && form.kind === 'buffer'}
    <BufferFields name={path} {value} needsType={!form.element} {dataFiles} {onchange} />
  {:else if hasBoxes && form.kind === 'struct' && isTable(value)}
    <section class="stack">
      <Fields fields={form.members} table={value} prefix="{path}." {dataFiles} {onchange} />
    </section>
  {:else if hasBoxes && form.kind === 'bool'}
    <input
      type="checkbox"
      aria-label={path}
      checked={Boolean(value)}
      onchange={(event) => onchange(event.currentTarget.checked)}
    />
  {:else if form.kind === 'enum' && form.names.includes(String(value))}
    <select aria-label={path} {value} onchange={(event) => onchange(event.currentTarget.value)}>
      {#each form.names as name (name)}<option>{name}</option>{/each}
    </select>
  {:else if hasBoxes && form.kind === 'local'}
    <label class="row muted">
      <input
        class="mono grow"
        required
        aria-label="Length of {path}"
        value={first}
        oninput={(event) => onchange({ local_len: scalarOf(event.currentTarget.value) ?? '' })}
      />elements
    </label>
  {:else}
    <input
      class="mono"
      required
      aria-label={path}
      value={first}
      spellcheck="false"
      oninput={(event) => onchange(valueOf(event.currentTarget.value) ?? '')}
    />
  {/if}
</div>

<style>
  div {
    display: grid;
    grid-template-columns: minmax(0, 1fr) minmax(0, 1fr);
    gap: 3px 10px;
    align-items: center;
  }
  .tall {
    grid-template-columns: minmax(0, 1fr);
  }
  section {
    gap: 6px;
    padding-left: 12px;
    border-left: 2px solid var(--border);
  }
  input {
    color: var(--text);
  }
  input[type='checkbox'] {
    justify-self: start;
  }
</style>
