<!-- The daemon's OpenAPI document, for reading. -->
<script lang="ts">
  import { answer, api, API_ROOT } from '../api/client';
  import { copy } from '../lib/notices.svelte';
  import { resource } from '../lib/resource.svelte';
  import { capitalised } from '../lib/words';
  import Await from '../ui/Await.svelte';
  import Prose from '../ui/Prose.svelte';
  import { curlFor } from './exampleRequests';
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
    <p>
      Make a token under <a href="./people">Tokens</a>, and put it in <code>LANEWISE_TOKEN</code>. The examples are
      about the session that
      <code>lanewise demo</code> makes. <code>$SESSION</code> is the number in its link, and <code>$MOMENT</code> is the
      <code>moment</code> that the example of <code>locate</code> gives.
    </p>
    {#each new Set(routes.map(({ tag }) => tag)) as tag (tag)}
      <h2>{capitalised(tag)}</h2>
      <div class="card">
        {#each routes.filter((route) => route.tag === tag) as route (route.id)}
          {const example = $derived(curlFor(route, API_ROOT))}
          <details>
            <summary class="item">
              <b class="mono">{route.method}</b><code>{route.path}</code><span class="muted clip grow">
                <Prose text={route.summary} />
              </span>
            </summary>
            <div class="stack">
              <p><Prose text={route.summary} /></p>
              <div class="row">
                <h3>Example</h3>
                <button class="link" onclick={() => copy(example, 'Command')}>Copy</button>
              </div>
              <pre>{example}</pre>
              {#each Object.entries( { Query: route.query, Body: route.body, Reply: route.reply } ) as [title, schema] (title)}
                {#if schema}
                  <h3>{title}</h3>
                  <SchemaFields {document} {schema} isRequest={title !== 'Reply'} />
                {/if}
              {/each}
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
  pre {
    padding: 8px 12px;
    border-radius: 5px;
    background: var(--panel);
    white-space: pre-wrap;
    overflow-wrap: anywhere;
  }
  .stack {
    gap: 6px;
    padding: 4px 12px 14px 70px;
  }
</style>
