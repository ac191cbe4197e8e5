<!-- One cell of a map, for use in text. -->
<script lang="ts">
  import type { Look } from './looks';

  const { look }: { look: Look } = $props();
  const PATHS: Record<string, string> = {
    dot: 'M3 3h3v3H3z',
    diamond: 'M4.5 0 9 4.5 4.5 9 0 4.5z',
    bar: 'M4 0h2v9H4z',
  };
</script>

<svg viewBox="0 0 9 9" width="9" height="9" aria-hidden="true" style:color="var(--{look.colour})" fill="currentColor">
  {#if look.shape === 'hollow'}
    <path d="M.5.5h8v8h-8z" fill="none" stroke="currentColor" />
  {:else}
    <path d={PATHS[look.shape ?? ''] ?? 'M0 0h9v9H0z'} />
    {#if look.shape === 'cross'}<path d="m2.3 2.3 4.4 4.4m0-4.4L2.3 6.7" stroke="var(--surface)" />{/if}
  {/if}
</svg>

<style>
  svg {
    flex: none;
  }
</style>
