<!-- What ran, where, and what was checked; and who else is here. -->
<script lang="ts">
  import { API_ROOT } from '../api/client';
  import { identity } from '../api/identity.svelte';
  import { copy } from '../lib/notices.svelte';
  import { router } from '../lib/router.svelte';
  import { shapeName, volume } from '../lib/shape';
  import Icon from '../ui/Icon.svelte';
  import Logo from '../ui/Logo.svelte';
  import ThemeSwitch from '../ui/ThemeSwitch.svelte';
  import Tool from '../ui/Tool.svelte';
  import Badge from './Badge.svelte';
  import Peers from './Peers.svelte';
  import { useSession } from './session.svelte';

  const session = useSession();
  const { cursor } = session;
  const { info } = $derived(session);

  function copyLink(): void {
    const isShut = info.visibility === 'private' && !info.link_token;
    const remark = isShut ? '. This session is private: see Share to let others in.' : '';
    void copy(router.hrefWith(info.link_token), 'Link', remark);
  }
</script>

<header class="bar">
  <Logo />
  <span class="muted" aria-hidden="true">/</span>
  <h1 class="mono clip" title={info.kernel}>{info.name}</h1>
  <span class={['muted clip shape', { isCrowded: info.engine !== 'sim' }]}>
    {shapeName(info.grid)}
    {info.block_word}{volume(info.grid) > 1 ? 's' : ''} of {shapeName(info.block)}
    {info.thread_word}{session.nThreads > 1 ? 's' : ''}
  </span>
  <Badge />
  {#if info.parent}<a href="sessions/{info.parent}">fork of #{info.parent}</a>{/if}
  {#if info.program}<a href="sessions/{info.id}/program" title={info.program.name}>
      step {info.program.step} of its program
    </a>{/if}
  {#if !info.can_mark}<span class="chip">read-only</span>{/if}
  <span class="grow"></span>

  <Peers />
  {#if !identity.person}<a class="button" href="./?then={info.id}">Sign in</a>{/if}
  {#if info.can_mark}
    <button
      class="button"
      aria-keyshortcuts="p"
      disabled={!cursor.view}
      onclick={() => (session.modal = { kind: 'snapshot' })}
    >
      <Icon name="camera" />Snapshot
    </button>
  {/if}
  <button class="button" onclick={copyLink}>
    <Icon name="link" />Copy link
  </button>
  {#if info.can_manage}<button class="button" onclick={() => (session.modal = { kind: 'share' })}>
      <Icon name="people" />Share
    </button>{/if}
  <a
    class="tool"
    title="Export as a file"
    aria-label="Export as a file"
    href="{API_ROOT}/sessions/{info.id}/export"
    download="session-{info.id}.lanewise"
  >
    <Icon name="download" />
  </a>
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
    flex-shrink: 100000;
  }
  /* A device's badge is long, and says more. */
  @media (max-width: 1500px) {
    .isCrowded {
      display: none;
    }
  }
</style>
