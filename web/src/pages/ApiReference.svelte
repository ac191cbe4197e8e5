<!-- The daemon's OpenAPI document, for reading. -->
<script lang="ts">
  import { answer, api, API_ROOT } from '../api/client';
  import { resource } from '../lib/resource.svelte';
  import { capitalised } from '../lib/words';
  import Await from '../ui/Await.svelte';
  import Prose from '../ui/Prose.svelte';
  import { routesOf, type Document } from './openapi';
  import SchemaFields from './SchemaFields.svelte';

  const found = resource(async () => (await answer(api.GET('/openapi.json'))) as unknown as Document);
</script>

<h1>REST API</h1>
<Await of={found}>
  {#snippet children(document)}
    {const routes = $derived(routesOf(document))}
    <p>
      Every route is under <code>{API_ROOT}</code> and takes <code>Authorization: Bearer TOKEN</code>. <Prose
        text={document.info.description}
      />
      <a href="{API_ROOT}/openapi.json" download="openapi.json">Download the OpenAPI document.</a>
    </p>
    {#each new Set(routes.map(({ tag }) => tag)) as tag (tag)}
      <h2>{capitalised(tag)}</h2>
      <div class="card">
        {#each routes.filter((route) => route.tag === tag) as { method, path, summary, parts } (method + path)}
          <details>
            <summary class="item">
              <b class="mono">{method}</b><code>{path}</code><span class="muted clip grow">
                <Prose text={summary} />
              </span>
            </summary>
            <div class="stack">
              <p><Prose text={summary} /></p>
              {#each parts as [title, schema] (title)}<h3>{title}</h3>
                <SchemaFields {document} {schema} />{/each}
            </div>
          </details>
        {/each}
      </div>
    {/each}
  {/snippet}
</Await>

<style>
  details + details {
    border-top: 1px solid var(--border);
  }
  summary {
    height: 32px;
    cursor: pointer;
  }
  b {
    width: 50px;
    color: var(--accent);
  }
  summary code {
    min-width: 340px;
    white-space: nowrap;
  }
  .stack {
    gap: 6px;
    padding: 4px 12px 14px 70px;
  }
</style>
