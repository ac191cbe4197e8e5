<!-- The others in the session, any of whom a click follows. -->
<script lang="ts">
  import type { SharedCursor } from './cursor.svelte';
  import { useSession } from './session.svelte';

  const MAX_SHOWN = 5;
  const { cursor, connection } = useSession();
</script>

{#each connection.peers.slice(0, MAX_SHOWN) as peer (peer.connection)}
  {const place = $derived(peer.cursor as SharedCursor | null)}
  {const isFollowed = $derived(cursor.leader?.connection === peer.connection)}
  <button
    class="tool"
    aria-pressed={isFollowed}
    title="{place ? `${peer.name} is on line ${place.line}. ` : ''}Click to {isFollowed ? 'stop following' : 'follow'}."
    onclick={() => (cursor.following = isFollowed ? undefined : peer)}
  >
    <span class="avatar" data-initial={[...peer.name][0]} aria-hidden="true"></span>
    <span class={{ unseen: !isFollowed }}>{isFollowed ? 'Following' : 'Follow'}</span>
    <span class="clip">{peer.name}</span>
  </button>
{/each}
{#if connection.peers.length > MAX_SHOWN}<span class="muted">+{connection.peers.length - MAX_SHOWN}</span>{/if}

<style>
  button {
    flex-shrink: 1;
    gap: 4px;
  }
  .avatar {
    flex: none;
    width: 18px;
    border-radius: 50%;
    background: var(--changed);
    color: var(--surface);
    font-size: 10px;
    font-weight: 700;
    line-height: 18px;
    text-align: center;
    text-transform: uppercase;
  }
  .avatar::before {
    content: attr(data-initial);
  }
  .clip {
    max-width: 110px;
  }
</style>
