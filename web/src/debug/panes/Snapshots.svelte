<!-- The session's snapshots, newest first. -->
<script lang="ts">
  import { ago } from '../../lib/words';
  import Empty from '../../ui/Empty.svelte';
  import Tool from '../../ui/Tool.svelte';
  import { useSession } from '../session.svelte';

  const session = useSession();
  const { api, cursor } = session;

  function remove(id: number, name: string): void {
    if (confirm(`Delete the snapshot “${name}”?`)) void session.change('snapshots', () => api.removeSnapshot(id));
  }
</script>

{#if session.snapshots.length}
  <ul class="scroll">
    {#each session.snapshots.toReversed() as { id, name, note, moment, line, hit, author, created } (id)}
      <li class="row">
        <div class="grow">
          <a href="sessions/{api.id}/snapshots/{id}">{name}</a>
          <span class="muted">{author}, {ago(created)}</span>
          <p>{note}</p>
        </div>
        <button class="button" onclick={() => cursor.focus({ moment })}>Go to line {line}, pass {hit}</button>
        {#if session.info.can_edit}<Tool icon="trash" label="Delete {name}" onclick={() => remove(id, name)} />{/if}
      </li>
    {/each}
  </ul>
{:else}
  <Empty title="No snapshots yet">
    A snapshot keeps the lane table with a note, for others to read or to compare with another. Press <kbd>p</kbd> to take
    one.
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
