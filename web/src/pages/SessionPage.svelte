<!-- Opens a session for the debugger, or says why it cannot. -->
<script lang="ts">
  import { ApiError } from '../api/client';
  import { sessionApi } from '../api/session';
  import type { Person } from '../api/types';
  import Debugger from '../debug/Debugger.svelte';
  import { open } from '../debug/session.svelte';
  import { resource } from '../lib/resource.svelte';
  import Await from '../ui/Await.svelte';
  import Empty from '../ui/Empty.svelte';
  import Page from './Page.svelte';

  const { id, person }: { id: number; person?: Person | null } = $props();
  const api = $derived(sessionApi(id));
  const opened = resource(() => open(api));
</script>

{#if opened.value}
  <Debugger {api} opened={opened.value} />
{:else}
  <Page {person} title="Session {id}">
    {#if opened.error instanceof ApiError && opened.error.status === 404}
      <Empty title="Session {id} is not here">It may have been deleted, or be private to its owner.</Empty>
    {:else}
      <Await of={opened}>Opening…</Await>
    {/if}
  </Page>
{/if}
