<!-- The others in the session, any of whom a click follows. -->
<script lang="ts">
  import { MediaQuery } from 'svelte/reactivity';
  import type { SharedCursor } from './cursor.svelte';
  import { useSession } from './session.svelte';

  const { cursor, connection } = useSession();
  const isWide = new MediaQuery('min-width: 1400px');
  const nButtons = $derived(isWide.current ? 5 : 2);
  const others = $derived(connection.peers.slice(nButtons));
  const followed = $derived(others.find((peer) => peer.connection === cursor.leader?.connection));
</script>

{#each connection.peers.slice(0, nButtons) as peer (peer.connection)}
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
{#if others.length}
  <select
    aria-label="Follow someone else"
    bind:value={
      () => followed?.connection ?? 0,
      (chosen) => (cursor.following = others.find((peer) => peer.connection === chosen))
    }
  >
    <option value={0}>+{others.length}</option>
    {#each others as peer (peer.connection)}
      <option value={peer.connection}>{peer === followed ? 'Following' : 'Follow'} {peer.name}</option>
    {/each}
  </select>
{/if}

<style>
  button {
    flex-shrink: 1;
    gap: 4px;
  }
  select {
    min-width: 44px;
    max-width: 130px;
    field-sizing: content;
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
