<!-- The debugger's screen: which pane goes where. -->
<script lang="ts">
  import type { SessionApi } from '../api/session';
  import { preferences } from '../lib/preferences.svelte';
  import { capitalised } from '../lib/words';
  import NoAccess from '../pages/NoAccess.svelte';
  import Empty from '../ui/Empty.svelte';
  import Splitter from '../ui/Splitter.svelte';
  import BreakpointDialog from './dialogs/BreakpointDialog.svelte';
  import ChecksDialog from './dialogs/ChecksDialog.svelte';
  import HelpDialog from './dialogs/HelpDialog.svelte';
  import ShareDialog from './dialogs/ShareDialog.svelte';
  import SnapshotDialog from './dialogs/SnapshotDialog.svelte';
  import WhatIfDialog from './dialogs/WhatIfDialog.svelte';
  import Dock from './Dock.svelte';
  import Header from './Header.svelte';
  import { handleKey } from './keys';
  import BlockMap from './maps/BlockMap.svelte';
  import GridMap from './maps/GridMap.svelte';
  import Timeline from './maps/Timeline.svelte';
  import OriginChain from './origin/OriginChain.svelte';
  import Breakpoints from './panes/Breakpoints.svelte';
  import Findings from './panes/Findings.svelte';
  import Stack from './panes/Stack.svelte';
  import Variables from './panes/Variables.svelte';
  import { OpenSession, provideSession, type Opened } from './session.svelte';
  import { editOf } from './source/edit.svelte';
  import EditLaunch from './source/EditLaunch.svelte';
  import Source from './source/Source.svelte';
  import Toolbar from './Toolbar.svelte';

  const { api, opened }: { api: SessionApi; opened: Opened } = $props();
  // svelte-ignore state_referenced_locally (Another session mounts another debugger.)
  const session = provideSession(new OpenSession(api, opened));
  const { cursor } = session;
  const edit = editOf(session.api.id);
  const sizes = $derived({
    overview: innerWidth > 1500 ? 19 : 21,
    variables: innerWidth > 1500 ? 30 : 35,
    tables: 38,
    ...preferences.sizes,
  });
  // Atomics and writes of one value are unordered too, and are no race.
  const hasRace = $derived(session.info.findings.some(({ kind }) => kind === 'race'));
  const modal = $derived(session.modal);
</script>

<svelte:head><title>{session.info.name} · lanewise</title></svelte:head>
<svelte:window onkeydown={(event) => handleKey(session, event)} />

<div class="screen" style:--unordered-mark={hasRace ? '"race"' : undefined}>
  <Header />
  {#if session.isDeleted}
    <main class="fill"><Empty title="This session was deleted"><a href="./">See the other sessions</a></Empty></main>
  {:else if session.connection.isRefused}
    <main class="fill"><NoAccess what="session {api.id}" wasOpen /></main>
  {:else}
    <main
      class="across"
      data-moment={cursor.view?.stop.moment}
      aria-busy={cursor.isMoving || Boolean(cursor.view?.isGlimpse)}
    >
      <div class="side" style:width="{sizes.overview}%">
        <Findings />
        {#if cursor.view}<Stack view={cursor.view} />{/if}
        <GridMap />
        {#if cursor.view}<BlockMap view={cursor.view} />{/if}
        <Breakpoints />
      </div>
      <Splitter pane="overview" side="left" size={sizes.overview} />
      <div class="fill">
        <Toolbar />
        <div class="across">
          <Source />
          <Splitter pane="variables" side="right" size={sizes.variables} />
          <div class="side" style:width="{sizes.variables}%">
            {#if edit.isOpen}
              <EditLaunch {edit} />
            {:else if cursor.view}
              {#if session.origin}{#key session.origin}<OriginChain start={session.origin} />{/key}{/if}
              <Variables view={cursor.view} />
            {/if}
          </div>
        </div>
        {#if cursor.view}<Timeline stop={cursor.view.stop} />{/if}
        <Splitter pane="tables" side="below" size={sizes.tables} />
        <div class="dock" style:height="{sizes.tables}%">
          {#if cursor.view}
            <Dock view={cursor.view} />
          {:else if cursor.error}
            <Empty title={capitalised(cursor.error.message)} isError>
              <button class="link" onclick={() => cursor.focus({})}>Open the session at its start</button>
            </Empty>
          {:else}
            <Empty title="Reading the recording…" />
          {/if}
        </div>
      </div>
    </main>
  {/if}
</div>

{#if modal?.kind === 'breakpoint'}
  <BreakpointDialog file={modal.file} line={modal.line} id={modal.id} />
{:else if modal?.kind === 'what-if'}
  <WhatIfDialog expression={modal.expression} value={modal.value} />
{:else if modal}
  {const Modal = $derived(
    { help: HelpDialog, snapshot: SnapshotDialog, share: ShareDialog, checks: ChecksDialog }[modal.kind],
  )}
  <Modal />
{/if}

<style>
  .screen {
    display: flex;
    flex-direction: column;
    min-width: 860px;
    height: 100vh;
    overflow: hidden;
  }
  .across {
    display: flex;
    flex: 1;
    min-height: 0;
  }
  .side {
    position: relative;
    flex: none;
    background: var(--panel);
    overflow: hidden auto;
    contain: strict;
  }
  .dock {
    display: flex;
    flex: none;
    flex-direction: column;
  }
</style>
