<!-- A message from the daemon, with what it puts in backticks set as code. -->
<script lang="ts">
  const { text }: { text: string } = $props();
</script>

{#each text.split('`') as part, index (index)}{#if index % 2}<code>{part}</code>{:else}{part}{/if}{/each}

<style>
  code {
    font-size: 0.94em;
    line-height: 1;
  }
</style>
