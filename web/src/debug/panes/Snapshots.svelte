<!-- The session's snapshots, newest first. -->
<script lang="ts">
  import type { SnapshotOutline } from '../../api/types';
  import { router } from '../../lib/router.svelte';
  import { ago } from '../../lib/words';
  import Empty from '../../ui/Empty.svelte';
  import Tool from '../../ui/Tool.svelte';
  import { useSession } from '../session.svelte';

  const session = useSession();
  const { api, cursor } = session;

  function remove(id: number, name: string): void {
    if (confirm(`Delete the snapshot “${name}”?`)) session.save({ kind: 'no-snapshot', id });
  }

  function goTo({ moment, frame, filter }: SnapshotOutline): void {
    router.set({ filter });
    cursor.visit(moment, frame);
  }
</script>

{#if session.snapshots.length}
  <ul class="scroll">
    {#each session.snapshots.toReversed() as snapshot (snapshot.id)}
      {const { id, name, note, line, caller, hit, author, created } = $derived(snapshot)}
      <li class="row">
        <div class="grow">
          <a href="sessions/{api.id}/snapshots/{id}">{name}</a>
          <span class="muted">{author}, {ago(created)}</span>
          <p>{note}</p>
        </div>
        <button class="button" onclick={() => goTo(snapshot)}>Go to line {caller?.line ?? line}, pass {hit}</button>
        {#if session.info.can_mark}<Tool icon="trash" label="Delete {name}" onclick={() => remove(id, name)} />{/if}
      </li>
    {/each}
  </ul>
{:else}
  <Empty title="No snapshots yet">
    A snapshot keeps the lane table with a note, for others to read or to compare with another.
    {#if session.info.can_mark}Press <kbd>p</kbd> to take one.{/if}
  </Empty>
{/if}

<style>
  li {
    padding: 8px 8px 8px 12px;
    border-bottom: 1px solid var(--border);
  }
  a {
    margin-right: 6px;
    font-weight: 600;
  }
  p {
    white-space: pre-wrap;
    overflow-wrap: anywhere;
  }
</style>
