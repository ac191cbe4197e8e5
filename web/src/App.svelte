<!-- Chooses the page for the address, once it is known who is asking. -->
<script lang="ts">
  import { untrack } from 'svelte';
  import { answer, api, statusOf } from './api/client';
  import { identity, isMember } from './api/identity.svelte';
  import { unsaved } from './api/unsaved.svelte';
  import { notice, tell } from './lib/notices.svelte';
  import { savePreferences, theme } from './lib/preferences.svelte';
  import { resource } from './lib/resource.svelte';
  import { router } from './lib/router.svelte';
  import ApiReference from './pages/ApiReference.svelte';
  import NewSession from './pages/NewSession.svelte';
  import Page from './pages/Page.svelte';
  import People from './pages/People.svelte';
  import ProgramPage from './pages/ProgramPage.svelte';
  import SessionList from './pages/SessionList.svelte';
  import SessionPage from './pages/SessionPage.svelte';
  import SignIn from './pages/SignIn.svelte';
  import SnapshotPage from './pages/SnapshotPage.svelte';
  import Await from './ui/Await.svelte';
  import Empty from './ui/Empty.svelte';
  import Prose from './ui/Prose.svelte';
  import SaveStatus from './ui/SaveStatus.svelte';

  const REFUSALS: Record<string, string> = {
    token: 'That link no longer works. It was revoked, or its session was deleted.',
    'sign-in': 'That sign-in link was used already, or is too old. `lanewise sign-in` prints another.',
  };
  const me = resource(() => answer(api.GET('/me')));
  const [, session, snapshot] = $derived(
    /^sessions\/(\d+)(?:\/snapshots\/(\d+)|\/program)?$/.exec(router.path)?.map(Number) ?? [],
  );
  const isStranger = $derived(statusOf(me.error) === 401);
  /** Why someone who expected to be let in was not. */
  let refusal = $state(REFUSALS[router.get('refused') ?? '']);
  router.set({ refused: null });

  $effect.pre(() => {
    const { value } = me;
    if (value || isStranger) untrack(() => learn(value));
  });
  $effect(() => {
    if (identity.doubts) void untrack(me.refresh);
  });

  function learn(found: typeof me.value): void {
    if (identity.person && !found?.person)
      refusal = 'You were signed out: your token was revoked, or you were removed.';
    else if (identity.isKnown && !found) refusal = REFUSALS.token;
    else if (refusal && found?.person && !identity.isKnown) tell(refusal);
    if (found?.person) refusal = undefined;
    Object.assign(identity, { person: found?.person, isKnown: Boolean(found) });
    if (found) unsaved.resume(found.person?.id ?? 0);
  }

  $effect.pre(() => void (document.documentElement.dataset.theme = theme()));
  $effect(savePreferences);
</script>

<svelte:document onclick={(event) => router.follow(event)} />

{#if isStranger || (me.value && !me.value.person && !session)}
  <Page title="Sign in"><SignIn reason={refusal} /></Page>
{:else}
  <Await of={me}>
    {#snippet children({ person })}
      {#key `${router.path} ${person?.id}`}
        {#if session && snapshot}
          <Page title="Snapshot" isWide><SnapshotPage {session} id={snapshot} /></Page>
        {:else if session && router.path.endsWith('/program')}
          <Page title="Program"><ProgramPage {session} /></Page>
        {:else if session}
          <SessionPage id={session} />
        {:else if router.path === ''}
          <Page title="Sessions"><SessionList /></Page>
        {:else if router.path === 'new' && !isMember()}
          <Page title="New session">
            <Empty title="Viewers cannot make sessions">An administrator can make you a member.</Empty>
          </Page>
        {:else if router.path === 'new'}
          <Page title="New session" isWide><NewSession /></Page>
        {:else if router.path === 'api'}
          <Page title="REST API"><ApiReference /></Page>
        {:else if router.path === 'people' && person}
          <Page title="People"><People me={person} /></Page>
        {:else}
          <Page title="Not found">
            <Empty title="There is no such page"><a href="./">See the sessions</a></Empty>
          </Page>
        {/if}
      {/key}
    {/snippet}
  </Await>
{/if}

<div role="status">
  {#if notice.text}
    <p class={notice.kind}>
      <Prose text={notice.text} />{#if notice.undo}<button onclick={notice.undo}>Undo</button>{/if}
    </p>
  {/if}
</div>
<SaveStatus />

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
  button {
    margin-left: 12px;
    font-weight: 700;
    text-decoration: underline;
    pointer-events: auto;
  }
  .error {
    background: var(--error);
  }
</style>
