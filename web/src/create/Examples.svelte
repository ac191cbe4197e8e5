<!-- What a draft can start from. -->
<script lang="ts">
  import { answer, api } from '../api/client';
  import { attempt } from '../lib/notices.svelte';
  import { resource } from '../lib/resource.svelte';
  import Await from '../ui/Await.svelte';
  import { BLANK, draft } from './draft.svelte';
  import { importSession } from './import';

  const found = resource(() => answer(api.GET('/examples')));
  const blank = { ...BLANK, name: 'your own', description: 'Paste a kernel, or drop its files.' };

  function start(example: Parameters<typeof draft.useExample>[0]): void {
    if (!draft.isChanged || confirm('Replace the files and the launch? They have not been run.'))
      draft.useExample(example);
  }

  async function open(name: string): Promise<void> {
    await importSession(await answer(api.GET('/examples/{name}', { params: { path: { name } }, parseAs: 'blob' })));
  }
</script>

<section aria-label="Examples">
  <div class="bar"><h1>Start from</h1></div>
  <Await of={found}>
    {#snippet children({ examples, built })}
      {const chosen = $derived(examples.find(({ launch }) => launch.source === draft.source) ?? blank)}
      {#each [blank, ...examples] as example (example.name)}
        <button class="item" aria-current={example === chosen} onclick={() => start(example)}>
          <b class="mono">{example.name}</b><span class="muted">{example.description}</span>
        </button>
      {/each}
      {#each built as { name, description } (name)}
        <button class="item" onclick={() => attempt(() => open(name))}>
          <b class="mono">{name}</b><span class="muted">{description} It opens at once.</span>
        </button>
      {/each}
    {/snippet}
  </Await>
</section>

<style>
  section {
    border-right: 1px solid var(--border);
    background: var(--panel);
    overflow-y: auto;
  }
  h1 {
    font-size: 13px;
    letter-spacing: 0;
  }
  .item {
    flex-direction: column;
    align-items: stretch;
    gap: 1px;
    padding-block: 9px;
    border-bottom: 1px solid var(--border);
    font-size: 11.5px;
  }
</style>
