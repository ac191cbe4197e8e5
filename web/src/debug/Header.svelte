<!-- What ran, where, and what was checked; and who else is here. -->
<script lang="ts">
  import { copy } from '../lib/notices.svelte';
  import { router } from '../lib/router.svelte';
  import { shapeName, volume } from '../lib/shape';
  import Icon from '../ui/Icon.svelte';
  import Logo from '../ui/Logo.svelte';
  import ThemeSwitch from '../ui/ThemeSwitch.svelte';
  import Tool from '../ui/Tool.svelte';
  import { coverageOf } from './coverage';
  import type { SharedCursor } from './cursor.svelte';
  import { useSession } from './session.svelte';

  const session = useSession();
  const { cursor, connection } = session;
  const { info } = $derived(session);
  const coverage = $derived(coverageOf(info));
</script>

<header class="bar">
  <Logo />
  <span class="muted" aria-hidden="true">/</span>
  <h1 class="mono clip" title={info.kernel}>{info.name}</h1>
  <span class="muted clip shape">
    {shapeName(info.grid)}
    {info.block_word}{volume(info.grid) > 1 ? 's' : ''} of {shapeName(info.block)}
    {info.thread_word}{session.nThreads > 1 ? 's' : ''}
  </span>
  <button class="badge row" title="What was checked" onclick={() => (session.modal = { kind: 'checks' })}>
    <Icon name="chip" size={13} />
    <span class="clip">{info.device}</span>
    <span class={['row', coverage.isWhole ? 'good' : 'warning']}>
      <Icon name={coverage.isWhole ? 'check' : 'warning'} size={12} /><span class="clip">{coverage.text}</span>
    </span>
  </button>
  {#if info.parent}<a href="sessions/{info.parent}">fork of #{info.parent}</a>{/if}
  {#if !info.can_edit}<span class="chip">read-only</span>{/if}
  <span class="grow"></span>

  {#each connection.peers.slice(0, 5) as peer (peer.connection)}
    {const place = $derived(peer.cursor as SharedCursor | null)}
    {const isFollowed = $derived(cursor.following === peer.connection)}
    <button
      class="tool"
      aria-pressed={isFollowed}
      aria-label="Follow {peer.name}"
      title={place ? `${peer.name} is on line ${place.line}. Click to follow.` : undefined}
      onclick={() => (cursor.following = isFollowed ? undefined : peer.connection)}
    >
      <span class="avatar">{[...peer.name][0]}</span><span class="clip name">
        {isFollowed ? 'Following ' : ''}{peer.name}
      </span>
    </button>
  {/each}
  {#if info.can_edit}
    <button
      class="button"
      aria-keyshortcuts="p"
      disabled={!cursor.view}
      onclick={() => (session.modal = { kind: 'snapshot' })}
    >
      <Icon name="camera" />Snapshot
    </button>
  {/if}
  <button
    class="button"
    onclick={() =>
      copy(
        router.href,
        'Link',
        info.visibility === 'private' ? '. This session is private: see Share to let others in.' : '',
      )}
  >
    <Icon name="link" />Copy link
  </button>
  {#if info.can_manage}<button class="button" onclick={() => (session.modal = { kind: 'share' })}>
      <Icon name="people" />Share
    </button>{/if}
  <ThemeSwitch />
  <Tool icon="help" label="Help (?)" onclick={() => (session.modal = { kind: 'help' })} />
</header>

<style>
  header {
    height: 42px;
    background: var(--panel);
  }
  h1 {
    min-width: 30px;
    max-width: 320px;
    font-size: 13px;
    font-weight: 700;
  }
  .shape {
    flex-shrink: 100;
  }
  .badge {
    gap: 6px;
    height: 24px;
    margin-left: 4px;
    padding: 0 10px 0 8px;
    border: 1px solid var(--border);
    border-radius: 12px;
    background: var(--surface);
    font-size: 11.5px;
  }
  .badge:hover {
    border-color: var(--border-strong);
  }
  .badge .row {
    gap: 3px;
    padding-left: 6px;
    border-left: 1px solid var(--border);
  }
  .avatar {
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
  .name {
    max-width: 120px;
  }
</style>
