<!-- A resource's value, or its error, or a sign that it is on its way. -->
<script lang="ts" generics="T">
  import type { Snippet } from 'svelte';
  import type { Resource } from '../lib/resource.svelte';
  import { capitalised } from '../lib/words';
  import Empty from './Empty.svelte';

  const { of, children }: { of: Resource<T>; children: Snippet<[T]> } = $props();
</script>

{#if of.value !== undefined}
  {@render children(of.value)}
{:else if of.error}
  <Empty title={capitalised(of.error.message)} isError>
    <button class="link" onclick={of.refresh}>Try again</button>
  </Empty>
{:else}
  <div class="muted" aria-busy="true">Loading…</div>
{/if}

<style>
  /* Most answers come before anyone could read the word. */
  div {
    flex: 1;
    align-content: center;
    padding: 12px;
    text-align: center;
    animation: wait 0.3s step-end;
  }
  @keyframes wait {
    from {
      visibility: hidden;
    }
  }
</style>
