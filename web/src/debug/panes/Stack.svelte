<!-- The focused thread's frames. The one chosen is the one whose variables show. -->
<script lang="ts">
  import { baseName } from '../../lib/words';
  import Section from '../../ui/Section.svelte';
  import { useSession } from '../session.svelte';
  import type { View } from '../views';

  const { view }: { view: View } = $props();
  const { cursor } = useSession();
</script>

<Section title="Stack">
  {#snippet tools()}
    <label class="row muted"><input type="checkbox" bind:checked={cursor.entersToolchain} />step into libraries</label>
  {/snippet}
  <ol>
    {#each view.stop.stack as frame, index (index)}
      <li>
        <button class="item" aria-current={index === view.frame} onclick={() => cursor.selectFrame(index)}>
          <span class={['mono clip', { muted: !frame.is_user }]} title={frame.function}>{frame.function}</span>
          {#if frame.is_inlined}<span class="chip">inlined</span>{/if}
          <span class="muted grow">{frame.file ? `${baseName(frame.file)}:${frame.line}` : ''}</span>
        </button>
      </li>
    {/each}
  </ol>
  {#if view.stop.n_frames > view.stop.stack.length}
    <p class="hint">These are the innermost {view.stop.stack.length} of {view.stop.n_frames} frames.</p>
  {/if}
</Section>

<style>
  ol {
    padding-bottom: 6px;
  }
  label {
    gap: 5px;
    font-size: 11.5px;
  }
  .item {
    padding-left: 12px;
  }
  .grow {
    flex: 1 0 auto;
    font-size: 11.5px;
    text-align: right;
  }
</style>
