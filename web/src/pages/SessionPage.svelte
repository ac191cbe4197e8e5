<!-- Opens a session for the debugger, or says why it cannot. -->
<script lang="ts">
  import { statusOf } from '../api/client';
  import { sessionApi } from '../api/session';
  import Debugger from '../debug/Debugger.svelte';
  import { open } from '../debug/session.svelte';
  import { resource } from '../lib/resource.svelte';
  import Await from '../ui/Await.svelte';
  import NoAccess from './NoAccess.svelte';
  import Page from './Page.svelte';

  const { id }: { id: number } = $props();
  const api = $derived(sessionApi(id));
  const opened = resource(() => open(api));
</script>

{#if opened.value}
  <Debugger {api} opened={opened.value} />
{:else}
  <Page title="Session {id}">
    {#if statusOf(opened.error) === 404}
      <NoAccess what="session {id}" />
    {:else}
      <Await of={opened}>Opening…</Await>
    {/if}
  </Page>
{/if}
