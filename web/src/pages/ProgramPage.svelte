<!-- One run of a whole program: its steps in order, by stream, with the buffers that each used. -->
<script lang="ts">
  import { sessionApi } from '../api/session';
  import type { ProgramRun, ProgramStep } from '../api/types';
  import { titleOf } from '../debug/findings';
  import { resource } from '../lib/resource.svelte';
  import { router } from '../lib/router.svelte';
  import { counted } from '../lib/words';
  import Await from '../ui/Await.svelte';
  import Icon from '../ui/Icon.svelte';
  import Pager from '../ui/Pager.svelte';
  import Prose from '../ui/Prose.svelte';
  import { bufferNames, stepTitle, usesOf } from './steps';

  const PAGE = 200;
  const { session }: { session: number } = $props();
  const program = resource(() => sessionApi(session).program());
  const names = $derived(bufferNames(program.value?.steps ?? []));
  const streams = $derived(
    [...new Set(program.value?.steps.flatMap(({ stream }) => stream ?? []))].sort((first, second) => first - second),
  );
  const isOnlyKept = $derived(Boolean(router.get('kept')));

  const sessionAt = ({ sessions }: ProgramRun, step: ProgramStep): ProgramRun['sessions'][number] | undefined =>
    sessions.find(({ program }) => program?.step === step.number);
  const races = ({ races }: ProgramRun, step: ProgramStep): boolean =>
    races.some(({ sides }) => sides.some((side) => side.step === step.number));
</script>

<Await of={program}>
  {#snippet children(run)}
    {const steps = $derived(run.steps.filter((step) => !isOnlyKept || sessionAt(run, step) || races(run, step)))}
    {const start = $derived(Number(router.get('from')) || 0)}
    {const nLeftOut = $derived((run.steps.at(-1)?.number ?? 0) - run.steps.length)}
    <div class="row">
      <h1 class="mono clip grow" title={run.name}>{run.name}</h1>
      <label class="row">
        <input
          type="checkbox"
          bind:checked={() => isOnlyKept, (isOn) => router.set({ kept: Number(isOn), from: null })}
        />Only kept launches and races
      </label>
    </div>
    {#each run.races as race, index (index)}
      <div class="card race">
        <p class="row error">
          <Icon name="error" size={14} /><b><Prose text="Race on {race.what}" /></b>
          {#if race.count > 1}<span class="muted">×{race.count}</span>{/if}
        </p>
        {#each race.sides as side (side.step)}
          <p>
            A <b>{side.verb}</b>{#if side.place}&nbsp;at <code>{side.place.file}:{side.place.line}</code>{/if} by {side.title}
          </p>
        {/each}
        <p class="muted">No event, wait or stream orders the two.</p>
      </div>
    {/each}
    {#if !run.sees_all}
      <p class="muted">
        The work inside CUDA graphs, and OpenCL's copies and queues, are neither listed nor checked for races.
      </p>
    {/if}
    {#if run.n_unchecked}
      <p class="warning">Not checked for races with work in other streams: {counted(run.n_unchecked, 'step')}.</p>
    {/if}
    {#if nLeftOut > 0}<p class="muted">Too many to list: {counted(nLeftOut, 'earlier step')}.</p>{/if}
    <div class="card">
      <table>
        <thead><tr><th>Step</th><th>Stream</th><th>Work</th><th>Buffers</th><th>Findings</th></tr></thead>
        <tbody>
          {#each steps.slice(start, start + PAGE) as step (step.number)}
            {const kept = $derived(sessionAt(run, step))}
            {const kinds = $derived(new Map(kept?.findings.map((finding) => [finding.kind, finding])))}
            <tr aria-current={kept?.id === session}>
              <td class="muted">{step.number}</td>
              <td>
                {#if typeof step.stream === 'number'}
                  <span class="chip" style:margin-left="{Math.min(streams.indexOf(step.stream), 8) * 18}px">
                    {step.stream || 'default'}
                  </span>
                {/if}
              </td>
              <td class={{ mono: step.work.kind === 'launch' }}>
                {#if kept}<a href="sessions/{kept.id}">{stepTitle(step)}</a>{:else}{stepTitle(step)}{/if}
              </td>
              <td>
                {#each usesOf(step, names) as { text, isWritten }, index (index)}
                  <span class={['use mono', { isWritten }]}>{text}</span>
                {/each}
              </td>
              <td>
                {#each kinds.values() as finding (finding.kind)}
                  <span class={['chip', finding.severity]}>{titleOf(finding)}</span>
                {:else}
                  {#if races(run, step)}<span class="chip error">Race</span>
                  {:else if step.work.kind === 'launch'}<span class="muted">
                      {kept ? 'none found' : 'not kept'}
                    </span>{/if}
                {/each}
              </td>
            </tr>
          {/each}
        </tbody>
      </table>
    </div>
    <div class="row">
      <p class="muted grow">A buffer in bold was written. Each goes by its name in the first launch that had it.</p>
      <Pager bind:start={() => start, (from) => router.set({ from }, 'push')} size={PAGE} total={steps.length} />
    </div>
  {/snippet}
</Await>

<style>
  .race {
    display: flex;
    flex-direction: column;
    gap: 4px;
    padding: 12px 14px;
  }
  tr[aria-current='true'] {
    background: var(--accent-soft);
  }
  td a {
    font-weight: 700;
    overflow-wrap: anywhere;
  }
  .use {
    display: inline-block;
    margin-right: 12px;
    color: var(--muted);
  }
  .isWritten {
    color: var(--text);
    font-weight: 700;
  }
  .chip {
    margin-right: 4px;
  }
</style>
