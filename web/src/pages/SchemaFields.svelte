<!-- The fields of a request or a reply. -->
<script lang="ts">
  import Prose from '../ui/Prose.svelte';
  import { fieldsOf, typeOf, type Document, type Schema } from './openapi';
  import SchemaFields from './SchemaFields.svelte';

  const { document, schema, isRequest }: { document: Document; schema: Schema; isRequest: boolean } = $props();
  /** Types can contain themselves, so their fields are drawn only on demand. */
  const opened = $state<Record<number, boolean>>({});
</script>

<ul>
  {#each fieldsOf(document, schema) as { name, schema: field, isRequired }, index (index)}
    <li>
      <code>{name}</code>
      {#if fieldsOf(document, field).length}
        <button
          class="link mono"
          aria-expanded={Boolean(opened[index])}
          onclick={() => (opened[index] = !opened[index])}
        >
          {typeOf(document, field)}
        </button>
      {:else}
        <code class="tok-typeName">{typeOf(document, field)}</code>
      {/if}
      {#if isRequest && isRequired}<span class="chip warning">required</span>{/if}
      <span class="muted"><Prose text={field.description ?? ''} /></span>
      {#if opened[index]}<SchemaFields {document} schema={field} {isRequest} />{/if}
    </li>
  {/each}
</ul>

<style>
  ul {
    padding-left: 12px;
    border-left: 2px solid var(--border);
  }
  li {
    padding-block: 1px;
  }
  code,
  button {
    margin-right: 6px;
  }
</style>
