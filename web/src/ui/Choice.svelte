<!-- One of a few options, side by side. -->
<script lang="ts" generics="T extends string">
  let {
    label,
    options,
    value = $bindable(),
  }: { label: string; options: Partial<Record<T, string>>; value: T } = $props();
</script>

<div role="group" aria-label={label}>
  {#each Object.entries(options) as [option, text] (option)}
    <button type="button" aria-pressed={option === value} onclick={() => (value = option as T)}>{text}</button>
  {/each}
</div>

<style>
  div {
    display: flex;
    flex: none;
    padding: 2px;
    border-radius: 6px;
    background: var(--hover);
  }
  button {
    height: 22px;
    padding: 0 8px;
    border-radius: 4px;
    color: var(--muted);
    font-size: 12px;
  }
  button[aria-pressed='true'] {
    background: var(--surface);
    color: var(--text);
    box-shadow: 0 0 0 1px var(--border-strong);
  }
</style>
