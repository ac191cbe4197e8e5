<!-- A kernel's parameters or a struct's members, and after them whatever else the launch gives. -->
<script lang="ts">
  import type { Field } from '../api/types';
  import Tool from '../ui/Tool.svelte';
  import Argument from './Argument.svelte';

  interface Props {
    fields: Field[];
    table: Record<string, unknown>;
    /** `box.` */
    prefix?: string;
    dataFiles: string[];
    onchange: (table: Record<string, unknown>) => void;
  }
  const { fields, table, prefix = '', dataFiles, onchange }: Props = $props();
  const strangers = $derived(Object.keys(table).filter((key) => fields.every(({ name }) => name !== key)));
  const without = (key: string): typeof table =>
    Object.fromEntries(Object.entries(table).filter(([name]) => name !== key));
</script>

{#snippet argument(field: Field)}
  <Argument
    {field}
    path={prefix + field.name}
    value={table[field.name]}
    {dataFiles}
    onchange={(value) => onchange({ ...table, [field.name]: value })}
  />
{/snippet}

{#each fields.filter(({ name }) => name in table) as field (`${field.type} ${field.name}`)}{@render argument(
    field,
  )}{/each}
{#each strangers as name (name)}
  <div class="row">
    <div class="grow">{@render argument({ name, type: 'unknown', form: { kind: 'other' }, example: null })}</div>
    <Tool small icon="close" label="Remove {prefix}{name}" onclick={() => onchange(without(name))} />
  </div>
{/each}
