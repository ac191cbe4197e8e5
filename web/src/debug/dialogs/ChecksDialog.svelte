<!-- The badge in full. -->
<script lang="ts">
  import Dialog from '../../ui/Dialog.svelte';
  import Prose from '../../ui/Prose.svelte';
  import { CHECKS, coverageOf, recordedShare } from '../coverage';
  import { brief } from '../lanes/summary';
  import { useSession } from '../session.svelte';
  import ProgramResults from './ProgramResults.svelte';

  const session = useSession();
  const { info } = $derived(session);
  const extents = $derived({
    'whole-grid': 'the whole grid',
    'recorded-blocks': recordedShare(info),
    'not-checked': 'not checked',
  });
</script>

<Dialog title="What ran, and what was checked" width={520} onclose={() => (session.modal = undefined)}>
  <p>
    <code>{info.kernel}</code> ran on {info.device} (the <code>{info.engine}</code> engine) in {brief(
      info.kernel_seconds * 1000,
    )} ms, probes included.
    {#if !info.device_id.startsWith(info.engine)}
      Here, further blocks and conditions run on <code>{info.device_id}</code>.
    {/if}
  </p>
  <div class="card">
    <table>
      <thead><tr><th>Check</th><th>Covers</th></tr></thead>
      <tbody>
        {#each info.checks as { check, extent } (check)}
          <tr>
            <td>{CHECKS[check]?.[1] ?? check}</td><td class={extent === 'whole-grid' ? 'good' : 'warning'}>
              {extents[extent]}
            </td>
          </tr>
        {/each}
      </tbody>
    </table>
  </div>
  {#if info.matches_unprobed}<p class="good">The output is the same, bit for bit, without probes.</p>{/if}
  <ProgramResults />
  {#each info.caveats as caveat, index (index)}<p class="warning"><Prose text={caveat} /></p>{/each}
  {#if coverageOf(info).hasUncheckedBlocks}
    <p class="muted">
      Click a {info.block_word} in the grid to record and check it too{info.can_edit
        ? ', or run on the simulator from the Compare tab'
        : ''}.
    </p>
  {/if}
</Dialog>
