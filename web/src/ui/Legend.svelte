<!-- What the marks of a picture mean. -->
<script lang="ts">
  import type { Look } from './looks';
  import Swatch from './Swatch.svelte';

  const { entries }: { entries: [text: string, look: Look][] } = $props();
</script>

<ul class="muted">
  {#each entries as [text, look] (text)}<li><Swatch {look} />{text}</li>{/each}
</ul>

<style>
  ul {
    display: flex;
    flex-wrap: wrap;
    gap: 0 10px;
    font-size: 11px;
  }
  li {
    display: flex;
    align-items: center;
    gap: 4px;
  }
</style>
