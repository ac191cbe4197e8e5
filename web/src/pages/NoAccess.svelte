<!-- In place of something that the daemon will not show. It does not tell what is private from what is gone. -->
<script lang="ts">
  import { identity } from '../api/identity.svelte';
  import Empty from '../ui/Empty.svelte';
  import SignIn from './SignIn.svelte';

  const { what, wasOpen = false }: { what: string; wasOpen?: boolean } = $props();
</script>

{#if !identity.person}
  <SignIn reason={wasOpen ? `Your link to ${what} no longer works.` : `You have no working link to ${what}.`} />
{:else if wasOpen}
  <Empty title="You can no longer open {what}">
    It was made private or deleted, or your link was revoked. <a href="./">See the other sessions</a>
  </Empty>
{:else}
  <Empty title="For you, {what} is not here">It may have been deleted, or be private to its owner.</Empty>
{/if}
