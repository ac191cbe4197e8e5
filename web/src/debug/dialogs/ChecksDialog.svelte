<script lang="ts">
  import { volume } from '../../lib/shape';
  import { counted } from '../../lib/words';
  import Dialog from '../../ui/Dialog.svelte';
  import Prose from '../../ui/Prose.svelte';
  import { brief } from '../lanes/summary';
  import { useSession } from '../session.svelte';

  const session = useSession();
  const { info } = $derived(session);
  const CHECKS: Record<string, string> = {
    bounds: 'Bounds, alignment, asserts and hangs',
    nan: 'The first NaN',
    races: 'Races',
    uninitialized: 'Unwritten memory and variables',
    sync: 'Barriers and warp masks',
  };
  const extents = $derived({
    'whole-grid': 'the whole grid',
    'recorded-blocks': `${info.recorded_blocks.length} of ${counted(volume(info.grid), info.block_word)}`,
    'not-checked': 'not checked',
  });
</script>

<Dialog title="What ran, and what was checked" width={520} onclose={() => (session.modal = undefined)}>
  <p>
    <code>{info.kernel}</code> ran on {info.device} (the <code>{info.engine}</code> engine) in {brief(
      info.kernel_seconds * 1000,
    )} ms, probes included.
  </p>
  <div class="card">
    <table>
      <thead><tr><th>Check</th><th>Covers</th></tr></thead>
      <tbody>
        {#each info.checks as { check, extent } (check)}
          <tr>
            <td>{CHECKS[check] ?? check}</td><td class={extent === 'whole-grid' ? 'good' : 'warning'}>
              {extents[extent]}
            </td>
          </tr>
        {/each}
      </tbody>
    </table>
  </div>
  {#if info.matches_unprobed}<p class="good">The output is the same, bit for bit, without probes.</p>{/if}
  {#each info.caveats as caveat, index (index)}<p class="warning"><Prose text={caveat} /></p>{/each}
  {#if info.checks.some(({ extent }) => extent === 'recorded-blocks')}
    <p class="muted">
      Click a {info.block_word} in the grid to record and check it too, or run on the simulator from the Compare tab.
    </p>
  {/if}
</Dialog>
