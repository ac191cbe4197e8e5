<!-- What differs in findings and outputs from another session of the kernel: by default, the one before an edit. -->
<script lang="ts">
  import { answer, api } from '../../api/client';
  import { devicesFor } from '../../api/devices';
  import { sessionApi } from '../../api/session';
  import { resource } from '../../lib/resource.svelte';
  import { router } from '../../lib/router.svelte';
  import { placeName } from '../../lib/shape';
  import { ago, capitalised } from '../../lib/words';
  import Await from '../../ui/Await.svelte';
  import Empty from '../../ui/Empty.svelte';
  import Prose from '../../ui/Prose.svelte';
  import { coverageOf } from '../coverage';
  import { titleOf } from '../findings';
  import { askMismatch } from '../origin/question';
  import { useSession } from '../session.svelte';
  import PartingView from './PartingView.svelte';

  const session = useSession();
  const { id, kernel, parent, language, engine, device_id, can_edit } = session.info;
  const other = $derived(Number(router.get('against')) || parent);
  const sessions = resource(() => answer(api.GET('/sessions')));
  const devices = resource(() => (can_edit ? devicesFor(language === 'opencl') : undefined));
  const comparison = resource(() => (other ? session.api.compareRuns(other) : undefined));
  const against = resource(() => (other ? sessionApi(other).info() : undefined));
  const candidates = $derived(
    sessions.value?.sessions.filter(
      (candidate) => candidate.id !== id && (candidate.kernel === kernel || candidate.id === other),
    ) ?? [],
  );
  const elsewhere = $derived(devices.value?.filter((device) => device.id !== device_id) ?? []);

  // A finding is gone, or new, only where the same engine looked for it both times.
  const isSameEngine = $derived(against.value?.engine === engine);
  const isGone = $derived(isSameEngine && coverageOf(session.info).isWhole);
  const verdicts = $derived({
    lost: isGone ? { text: 'Gone', style: 'good' } : { text: 'Not seen here', style: 'warning' },
    gained: { text: isSameEngine ? 'New' : 'Only here', style: 'error' },
  });
</script>

<div class="row">
  {#if candidates.length}
    <label class="row">
      This run against
      <select value={other ?? ''} onchange={(event) => router.set({ against: event.currentTarget.value })}>
        <option value="" hidden>choose a session</option>
        {#each candidates as candidate (candidate.id)}<option value={candidate.id}>
            #{candidate.id}
            {candidate.name}, on {candidate.device}, {ago(candidate.created)}
          </option>{/each}
      </select>
    </label>
  {/if}
  {#if elsewhere.length}
    <select
      aria-label="Run on another device"
      onchange={({ currentTarget }) => (session.runOn(currentTarget.value), (currentTarget.value = ''))}
    >
      <option value="" hidden>Run on another device…</option>
      {#each elsewhere as device (device.id)}<option value={device.id}>{device.name}</option>{/each}
    </select>
  {/if}
</div>

{#if other}
  <Await of={comparison}>
    {#snippet children({ buffers, only_own, only_other, parting, block, caveats })}
      <div class="parts">
        <section class="stack">
          <h3>Findings</h3>
          {#each [...only_other, ...only_own] as finding, index (index)}
            {const { text, style } = $derived(index < only_other.length ? verdicts.lost : verdicts.gained)}
            <p>
              <span class={['chip', style]}>{text}: {titleOf(finding)}</span>
              <Prose text={finding.message} />
            </p>
          {:else}
            <p class="muted">The same in both runs.</p>
          {/each}
        </section>
        <section class="stack">
          <h3>Outputs</h3>
          {#each buffers.toSorted((a, b) => b.differing - a.differing) as { name, compared, differing, first_index, first_element, own, other: theirs } (name)}
            <p>
              <code>{name}</code>
              <span class={['chip', differing ? 'warning' : 'muted']}>
                {differing ? `${differing} of ${compared} differ` : 'the same'}
              </span>
              {#if first_index != null}
                <br /><button
                  class="link mono"
                  title="Follow the difference back"
                  onclick={() => askMismatch(session, name, first_index, other)}
                >
                  {first_element}
                </button>
                is <code>{own}</code> here, and <code>{theirs}</code> in #{other}
              {/if}
            </p>
          {/each}
        </section>
        <section class="stack">
          <h3>First difference</h3>
          {#if parting}<PartingView {parting} otherSession={other} />{:else if block}<p class="muted">
              No branch or assignment differs in {session.info.block_word}
              {placeName(block, session.info.grid)}, the one that was compared.
            </p>{/if}
          {#each caveats as caveat (caveat)}<p class="muted"><Prose text={capitalised(caveat)} />.</p>{/each}
        </section>
      </div>
    {/snippet}
  </Await>
{:else}
  <Empty title="Compare this run with another">
    Press <kbd>e</kbd> to edit the source and <kbd>Ctrl+Enter</kbd> to run it as a fork. What changed shows here.
  </Empty>
{/if}

<style>
  .parts {
    display: grid;
    grid-template-columns: repeat(3, minmax(0, 1fr));
    gap: 24px;
  }
  section {
    gap: 6px;
  }
  select {
    max-width: 380px;
  }
</style>
