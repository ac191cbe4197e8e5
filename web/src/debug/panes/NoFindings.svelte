<!-- What to do when the checks found nothing. Not checked is never called clean. -->
<script lang="ts">
  import { router } from '../../lib/router.svelte';
  import { capitalised } from '../../lib/words';
  import Icon from '../../ui/Icon.svelte';
  import { coverageOf } from '../coverage';
  import { useSession } from '../session.svelte';

  const session = useSession();
  const { block_word, can_edit } = session.info;
  const { isWhole, hasUncheckedBlocks, text } = $derived(coverageOf(session.info));
</script>

<div class="card stack">
  <span class={['row', isWhole ? 'good' : 'warning']}>
    <Icon name={isWhole ? 'check' : 'warning'} size={14} /><b>Nothing found{isWhole ? '' : ' so far'}</b>
  </span>
  <p class="muted">
    {capitalised(text)}.
    {#if hasUncheckedBlocks}
      Click another {block_word} in the grid to check it{#if can_edit}, or
        <button class="link" onclick={() => session.runOn('sim')}>check them all on the simulator</button>{/if}.
    {/if}
  </p>
  <p class="muted">
    For a wrong result, click it in <button class="link" onclick={() => router.set({ tab: 'memory' })}>Memory</button> to
    see what wrote it.
  </p>
</div>

<style>
  div {
    gap: 4px;
    margin: 0 8px 10px;
    padding: 8px 9px;
    border-radius: 6px;
    font-size: 12px;
  }
  b {
    font-weight: 600;
  }
  .link {
    text-decoration: underline;
  }
</style>
