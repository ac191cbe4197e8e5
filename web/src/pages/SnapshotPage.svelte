<!-- One snapshot with its note, alone or against another. -->
<script lang="ts">
  import { answer, api as daemon } from '../api/client';
  import { Connection } from '../api/connection.svelte';
  import { sessionApi } from '../api/session';
  import type { Snapshot } from '../api/types';
  import { laneRows } from '../debug/lanes/rows';
  import { downloadCsv } from '../lib/csv';
  import { copy } from '../lib/notices.svelte';
  import { resource } from '../lib/resource.svelte';
  import { router } from '../lib/router.svelte';
  import { placeName } from '../lib/shape';
  import { ago, baseName } from '../lib/words';
  import Await from '../ui/Await.svelte';
  import Icon from '../ui/Icon.svelte';
  import Tool from '../ui/Tool.svelte';
  import Note from './Note.svelte';
  import SnapshotTable from './SnapshotTable.svelte';

  const props: { session: number; id: number } = $props();
  // svelte-ignore state_referenced_locally (Another address mounts another page.)
  const { session, id } = props;
  const api = sessionApi(session);
  const saveNote = (note: string): Promise<unknown> => api.changeSnapshot(id, { note });
  const found = resource(async () => {
    const [info, snapshot, own] = await Promise.all([
      api.info(),
      answer(daemon.GET('/snapshots/{id}', { params: { path: { id } } })),
      api.snapshots(),
    ]);
    // The parent may be gone, or not be the reader's to open.
    const inherited = info.parent
      ? await sessionApi(info.parent)
          .snapshots()
          .catch(() => [])
      : [];
    return { info, snapshot, others: [...own, ...inherited].filter((other) => other.id !== id) };
  });
  new Connection(session, ({ type }) => (type === 'changed' || type === 'resync') && found.refresh());

  function exportCsv(word: string, { name, states, columns }: Snapshot): void {
    const texts = columns.map((own) => [own.expression, (thread: number) => own.texts[thread] ?? ''] as const);
    downloadCsv(name, laneRows(word, states, [...states.keys()], texts));
  }
</script>

<Await of={found}>
  {#snippet children({ info, snapshot, others })}
    {const { name, note, file, line, hit, block, author, created } = $derived(snapshot)}
    {const against = $derived(others.find((other) => other.id === Number(router.get('against'))))}
    <div class="head stack">
      <div class="row">
        <h1 class="clip grow">{name}</h1>
        {#if others.length}
          <select
            aria-label="Compare with"
            value={against?.id ?? ''}
            onchange={(event) => router.set({ against: event.currentTarget.value })}
          >
            <option value="">{against ? 'No comparison' : 'Compare with…'}</option>
            {#each others as other (other.id)}<option value={other.id}>
                {other.name}{other.session === session ? '' : ` (in #${other.session})`}
              </option>{/each}
          </select>
        {/if}
        <Tool icon="download" label="Export as CSV" onclick={() => exportCsv(info.thread_word, snapshot)} />
        <button class="button" onclick={() => copy(router.href, 'Link')}><Icon name="link" />Copy link</button>
        <a class="button primary" href="sessions/{session}?at={snapshot.moment}&frame={snapshot.frame}">
          Open in the debugger
        </a>
      </div>
      <p class="muted">
        <code>{info.name}</code> on {info.device} · {baseName(file)}:{line}, pass {hit}, {info.block_word}
        {placeName(block, info.grid)} · {author}, {ago(created)}
      </p>
      {#if info.can_edit}
        <Note saved={note} onsave={saveNote} />
      {:else}
        <p class="note">{note}</p>
      {/if}
    </div>
    <SnapshotTable {info} {snapshot} {against} />
  {/snippet}
</Await>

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
