<!-- One snapshot with its note, alone or against another. -->
<script lang="ts">
  import { answer, api as daemon } from '../api/client';
  import { Connection } from '../api/connection.svelte';
  import { sessionApi } from '../api/session';
  import { downloadCsv } from '../lib/csv';
  import { attempt, copy } from '../lib/notices.svelte';
  import { resource } from '../lib/resource.svelte';
  import { router } from '../lib/router.svelte';
  import { placeName } from '../lib/shape';
  import { ago, baseName } from '../lib/words';
  import Await from '../ui/Await.svelte';
  import Icon from '../ui/Icon.svelte';
  import Tool from '../ui/Tool.svelte';
  import SnapshotTable from './SnapshotTable.svelte';

  const { session, id }: { session: number; id: number } = $props();
  const api = $derived(sessionApi(session));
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
  // svelte-ignore state_referenced_locally (Another address mounts another page.)
  new Connection(session, ({ type }) => (type === 'changed' || type === 'resync') && found.refresh());
</script>

<Await of={found}>
  {#snippet children({ info, snapshot, others })}
    {const { name, note, file, line, hit, block, author, created, columns, states } = $derived(snapshot)}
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
        <Tool
          icon="download"
          label="Export as CSV"
          onclick={() =>
            downloadCsv(name, [
              [info.thread_word, 'state', ...columns.map((own) => own.expression)],
              ...states.map((state, row) => [String(row), state, ...columns.map((own) => own.texts[row] ?? '')]),
            ])}
        />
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
        <textarea
          rows="2"
          aria-label="Note"
          placeholder="Add a note for the others"
          value={note}
          onchange={({ currentTarget: { value } }) => attempt(() => api.changeSnapshot(id, { note: value }))}
        ></textarea>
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
