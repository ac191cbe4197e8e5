<!-- What the kernel printed. Each line leads to the call that printed it. -->
<script lang="ts">
  import { resource } from '../../lib/resource.svelte';
  import { counted } from '../../lib/words';
  import Await from '../../ui/Await.svelte';
  import Empty from '../../ui/Empty.svelte';
  import Pager from '../../ui/Pager.svelte';
  import DockTools from '../DockTools.svelte';
  import { useSession } from '../session.svelte';

  const session = useSession();
  const PAGE = 500;
  let start = $state(0);
  const output = resource(() => session.api.output(start, PAGE));
</script>

<DockTools><Pager bind:start size={PAGE} total={session.info.n_printed} /></DockTools>

<div class="fill">
  <Await of={output}>
    {#snippet children({ printed, lost })}
      {#if printed.length}
        <ul class="scroll">
          {#each printed as { text, moment, thread, block, line } (moment)}
            <li>
              <button class="item" onclick={() => session.cursor.focus({ moment })}>
                <code class="grow">{text.replace(/\n$/, '')}</code>
                <span class="muted">{session.who(thread, block)}{line ? `, line ${line}` : ''}</span>
              </button>
            </li>
          {/each}
        </ul>
        {#if lost}<p class="hint">There was no room for {counted(lost, 'more call')}.</p>{/if}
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
