<!-- A resource's value, or its error, or a sign that it is on its way. -->
<script lang="ts" generics="T">
  import type { Snippet } from 'svelte';
  import type { Resource } from '../lib/resource.svelte';
  import { capitalised } from '../lib/words';
  import Empty from './Empty.svelte';

  interface Props {
    of: Resource<T>;
    /** Leaves the last value in place, faded, while the next is on its way, so that it keeps its scroll position. */
    lingers?: boolean;
    children: Snippet<[T]>;
  }
  const { of, lingers = false, children }: Props = $props();
  let last: T | undefined;
  const value = $derived((last = of.value ?? (lingers && !of.error ? last : undefined)));
</script>

{#if value !== undefined && lingers}
  <div class="fill" aria-busy={of.value === undefined}>{@render children(value)}</div>
{:else if value !== undefined}
  {@render children(value)}
{:else if of.error}
  <Empty title={capitalised(of.error.message)} isError>
    <button class="link" onclick={of.refresh}>Try again</button>
  </Empty>
{:else}
  <div class="muted" aria-busy="true">Loading…</div>
{/if}

<style>
  .fill[aria-busy='true'] {
    opacity: 0.4;
    pointer-events: none;
  }
  /* Most answers come before anyone could read the word. */
  .muted {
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
