<!-- What differs in findings and outputs from another session of the kernel: by default, the one before an edit. -->
<script lang="ts">
  import { answer, api } from '../../api/client';
  import { attempt } from '../../lib/notices.svelte';
  import { resource } from '../../lib/resource.svelte';
  import { router } from '../../lib/router.svelte';
  import { ago } from '../../lib/words';
  import Await from '../../ui/Await.svelte';
  import Empty from '../../ui/Empty.svelte';
  import Prose from '../../ui/Prose.svelte';
  import { titleOf } from '../findings';
  import { askWriter } from '../origin/question';
  import { useSession } from '../session.svelte';
  import PartingView from './PartingView.svelte';

  const session = useSession();
  const { id, kernel, parent, language, device_id, can_edit } = session.info;
  const other = $derived(Number(router.get('against')) || parent);
  const sessions = resource(() => answer(api.GET('/sessions')));
  const devices = resource(() => (can_edit ? answer(api.GET('/devices')) : undefined));
  const comparison = resource(() => (other ? session.api.compareRuns(other) : undefined));
  const candidates = $derived(
    sessions.value?.sessions.filter((own) => own.id !== id && (own.kernel === kernel || own.id === other)) ?? [],
  );
  const elsewhere = $derived(
    devices.value?.devices.filter(
      (own) => own.id !== device_id && ['sim', language === 'opencl' ? 'opencl' : 'cuda'].includes(own.engine),
    ) ?? [],
  );

  const runOn = (device: string): Promise<void> =>
    attempt(async () => router.go(`sessions/${(await session.api.fork({ device })).id}?tab=compare`));
</script>

<div class="row">
  {#if candidates.length}
    <label class="row">
      This run against
      <select value={other ?? ''} onchange={(event) => router.set({ against: event.currentTarget.value })}>
        <option value="" hidden>choose a session</option>
        {#each candidates as own (own.id)}<option value={own.id}>
            #{own.id}
            {own.name}, on {own.device}, {ago(own.created)}
          </option>{/each}
      </select>
    </label>
  {/if}
  {#each elsewhere as device (device.id)}<button class="button" onclick={() => runOn(device.id)}>
      Run on {device.name}
    </button>{/each}
</div>

{#if other}
  <Await of={comparison}>
    {#snippet children({ buffers, only_own, only_other, parting })}
      <div class="parts">
        <section class="stack">
          <h3>Findings</h3>
          {#each [...only_other, ...only_own] as finding, index (index)}
            {const isGone = $derived(index < only_other.length)}
            <p>
              <span class={['chip', isGone ? 'good' : 'error']}>{isGone ? 'Gone' : 'New'}: {titleOf(finding)}</span>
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
                  title="Go to its writer"
                  onclick={() => askWriter(session, name, first_index)}
                >
                  {first_element}
                </button>
                is <code>{own}</code> here, and <code>{theirs}</code> in #{other}
              {/if}
            </p>
          {/each}
        </section>
        <section class="stack">
          <h3>Where they first part</h3>
          {#if parting}<PartingView {parting} otherSession={other} />{:else}<p class="muted">
              No difference was found in the recordings compared.
            </p>{/if}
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
