<!-- What the kernel printed. Each line leads to the call that printed it. -->
<script lang="ts">
  import { resource } from '../../lib/resource.svelte';
  import { router } from '../../lib/router.svelte';
  import { counted } from '../../lib/words';
  import Await from '../../ui/Await.svelte';
  import Empty from '../../ui/Empty.svelte';
  import Pager from '../../ui/Pager.svelte';
  import DockTools from '../DockTools.svelte';
  import { useSession } from '../session.svelte';

  const session = useSession();
  const PAGE = 500;
  const search = $derived(router.get('printed') ?? '');
  let start = $state(0);
  const output = resource(() => session.api.printedLines(search, start, PAGE));

  function seek(text: string): void {
    start = 0;
    router.set({ printed: text });
  }
</script>

<DockTools>
  {#if session.info.n_printed}
    <input
      type="search"
      aria-label="Search the output"
      placeholder="Search the output"
      bind:value={() => search, seek}
    />
  {/if}
  <Pager bind:start size={PAGE} total={output.value?.total ?? 0} />
</DockTools>

<div class="fill">
  <Await of={output}>
    {#snippet children({ printed, lost })}
      {#if printed.length}
        <ul class="scroll">
          {#each printed as { text, moment, thread, block, line }, index (index)}
            <li>
              <button class="item" onclick={() => session.cursor.focus({ moment })}>
                <code class="grow">{text.replace(/\n$/, '')}</code>
                <span class="muted">{session.who(thread, block)}{line ? `, line ${line}` : ''}</span>
              </button>
            </li>
          {/each}
        </ul>
        {#if lost}<p class="hint">There was no room for {counted(lost, 'more call')}.</p>{/if}
      {:else if search}
        <Empty title="No line has “{search}”">
          {lost ? `There was no room for ${counted(lost, 'more call')}.` : ''}
        </Empty>
      {:else}
        <Empty title="The kernel printed nothing">
          You need no <code>printf</code>: All hits shows any expression at every pass of a line.
        </Empty>
      {/if}
    {/snippet}
  </Await>
</div>

<style>
  .grow {
    white-space: pre-wrap;
    overflow-wrap: anywhere;
  }
  span {
    font-size: 11.5px;
  }
</style>
