<!-- One snapshot with its note, alone or against another. -->
<script lang="ts">
  import { answer, api as daemon, statusOf } from '../api/client';
  import { Connection } from '../api/connection.svelte';
  import { sessionApi } from '../api/session';
  import type { SessionInfo, Snapshot } from '../api/types';
  import { unsaved } from '../api/unsaved.svelte';
  import { laneRows } from '../debug/lanes/rows';
  import { downloadCsv } from '../lib/csv';
  import { copy } from '../lib/notices.svelte';
  import { resource } from '../lib/resource.svelte';
  import { router } from '../lib/router.svelte';
  import { placeName } from '../lib/shape';
  import { ago, baseName, capitalised } from '../lib/words';
  import Activity from '../ui/Activity.svelte';
  import Await from '../ui/Await.svelte';
  import Icon from '../ui/Icon.svelte';
  import Tool from '../ui/Tool.svelte';
  import NoAccess from './NoAccess.svelte';
  import Note from './Note.svelte';
  import SnapshotTable from './SnapshotTable.svelte';

  const props: { session: number; id: number } = $props();
  // svelte-ignore state_referenced_locally (Another address mounts another page.)
  const { session, id } = props;
  const api = sessionApi(session);
  const whole = (wanted: number): Promise<Snapshot> =>
    answer(daemon.GET('/snapshots/{id}', { params: { path: { id: wanted } } }));

  // A table never changes, so only the outlines are fetched again.
  const fixed = resource(async () => {
    const [info, snapshot] = await Promise.all([api.info(), whole(id)]);
    // The parent may be gone, or not be the reader's to open.
    const inherited = info.parent
      ? await sessionApi(info.parent)
          .snapshots()
          .catch(() => [])
      : [];
    return { info, snapshot, inherited };
  });
  const outlines = resource(api.snapshots);
  const againstId = $derived(Number(router.get('against')));
  const against = resource(() => (againstId ? whole(againstId) : undefined));
  const connection = new Connection(
    session,
    ({ type }) => !['job', 'peer', 'left'].includes(type) && outlines.refresh(),
  );
  unsaved.refreshWith(session, outlines.refresh);

  const isDeleted = $derived(outlines.value?.every((outline) => outline.id !== id));
  const showsAll = $derived(Boolean(router.get('all')));

  function exportCsv(info: SessionInfo, { name, block, states, columns, passing }: Snapshot): void {
    const texts = columns.map((column) => [column.expression, (thread: number) => column.texts[thread] ?? ''] as const);
    downloadCsv(name, laneRows(info, block, states, (!showsAll && passing) || [...states.keys()], texts));
  }

  function addressOf({ moment, frame, filter }: Snapshot): string {
    return `sessions/${session}?${new URLSearchParams({ at: moment, frame: String(frame), ...(filter && { filter }) })}`;
  }
</script>

{#if connection.isRefused && fixed.value}
  <NoAccess what="session {session}" wasOpen />
{:else if statusOf(fixed.error) === 404 || isDeleted}
  <NoAccess what="snapshot {id}" />
{:else}
  <Await of={fixed}>
    {#snippet children({ info, snapshot, inherited })}
      {const outline = $derived(outlines.value?.find((listed) => listed.id === id) ?? snapshot)}
      {const { name, note, file, line, hit, block, caller, filter, author, created } = $derived(outline)}
      {const others = $derived([...(outlines.value ?? []), ...inherited].filter((other) => other.id !== id))}
      <div class="head stack">
        <div class="row">
          <h1 class="clip grow">{name}</h1>
          <Activity {connection} />
          {#if others.length}
            <select
              aria-label="Compare with"
              value={againstId || ''}
              onchange={(event) => router.set({ against: event.currentTarget.value })}
            >
              <option value="">{againstId ? 'No comparison' : 'Compare with…'}</option>
              {#each others as other (other.id)}<option value={other.id}>
                  {other.name}{other.session === session ? '' : ` (in #${other.session})`}
                </option>{/each}
            </select>
          {/if}
          <Tool icon="download" label="Export as CSV" onclick={() => exportCsv(info, snapshot)} />
          <button class="button" onclick={() => copy(router.hrefWith(info.link_token), 'Link')}>
            <Icon name="link" />Copy link
          </button>
          <a class="button primary" href={addressOf(snapshot)}>Open in the debugger</a>
        </div>
        <p class="muted">
          <code>{info.name}</code> on {info.device} ·
          {#if caller}in <code>{caller.function}</code> at {baseName(caller.file ?? '')}:{caller.line}, above{/if}
          {baseName(file)}:{line}, pass {hit}, {info.block_word}
          {placeName(block, info.grid)} · {author}, {ago(created)}
        </p>
        {#if filter}
          <label class="row">
            <input type="checkbox" bind:checked={() => !showsAll, (isOn) => router.set({ all: Number(!isOn) })} />
            <span>Only where <code>{filter}</code></span>
          </label>
        {/if}
        {#if against.error}<p class="error" role="alert">{capitalised(against.error.message)}</p>{/if}
        {#if info.can_mark}
          <Note {session} {id} saved={note} />
        {:else}
          <p class="note">{note}</p>
        {/if}
      </div>
      <SnapshotTable {info} {snapshot} against={against.value} only={showsAll ? undefined : snapshot.passing} />
    {/snippet}
  </Await>
{/if}

<style>
  .head {
    gap: 6px;
    padding: 16px 12px 12px;
    border-bottom: 1px solid var(--border);
  }
  .note {
    white-space: pre-wrap;
  }
</style>
