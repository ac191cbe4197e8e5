<!-- Chooses the page for the address, once it is known who is asking. -->
<script lang="ts">
  import { answer, api, ApiError } from './api/client';
  import { notice } from './lib/notices.svelte';
  import { savePreferences, theme } from './lib/preferences.svelte';
  import { resource } from './lib/resource.svelte';
  import { router } from './lib/router.svelte';
  import ApiReference from './pages/ApiReference.svelte';
  import NewSession from './pages/NewSession.svelte';
  import Page from './pages/Page.svelte';
  import People from './pages/People.svelte';
  import SessionList from './pages/SessionList.svelte';
  import SessionPage from './pages/SessionPage.svelte';
  import SignIn from './pages/SignIn.svelte';
  import SnapshotPage from './pages/SnapshotPage.svelte';
  import Await from './ui/Await.svelte';
  import Empty from './ui/Empty.svelte';
  import Prose from './ui/Prose.svelte';

  const identity = resource(() => answer(api.GET('/me')));
  const [, session, snapshot] = $derived(
    /^sessions\/(\d+)(?:\/snapshots\/(\d+))?$/.exec(router.path)?.map(Number) ?? [],
  );
  const isStranger = $derived(identity.error instanceof ApiError && identity.error.status === 401);

  $effect.pre(() => void (document.documentElement.dataset.theme = theme()));
  $effect(savePreferences);
</script>

<svelte:document onclick={(event) => router.follow(event)} />

{#if isStranger || (identity.value && !identity.value.person && !session)}
  <SignIn onsignin={identity.refresh} />
{:else}
  <Await of={identity}>
    {#snippet children({ person })}
      {#key router.path}
        {#if session && snapshot}
          <Page {person} title="Snapshot" isWide><SnapshotPage {session} id={snapshot} /></Page>
        {:else if session}
          <SessionPage id={session} {person} />
        {:else if router.path === '' && person}
          <Page {person} title="Sessions"><SessionList {person} /></Page>
        {:else if router.path === 'new'}
          <Page {person} title="New session" isWide><NewSession /></Page>
        {:else if router.path === 'api'}
          <Page {person} title="REST API"><ApiReference /></Page>
        {:else if router.path === 'people' && person}
          <Page {person} title="People"><People me={person} /></Page>
        {:else}
          <Page {person} title="Not found">
            <Empty title="There is no such page"><a href="./">See the sessions</a></Empty>
          </Page>
        {/if}
      {/key}
    {/snippet}
  </Await>
{/if}

<div role="status">
  {#if notice.text}<p class={notice.kind}><Prose text={notice.text} /></p>{/if}
</div>

<style>
  div {
    position: fixed;
    bottom: 20px;
    left: 50%;
    z-index: 20;
    translate: -50%;
    pointer-events: none;
  }
  p {
    padding: 8px 14px;
    border-radius: 7px;
    background: var(--text);
    color: var(--surface);
    box-shadow: var(--shadow);
    white-space: pre-line;
  }
  .error {
    background: var(--error);
  }
</style>
