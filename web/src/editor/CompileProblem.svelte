<!-- Why the daemon refused a source or a launch. Each of the compiler's messages leads to its line. -->
<script lang="ts">
  import { diagnosticsOf } from '../api/client';
  import Prose from '../ui/Prose.svelte';

  const { error, onpick }: { error: Error; onpick: (file: string, line: number) => void } = $props();
</script>

<!-- svelte-ignore a11y_no_noninteractive_tabindex (The keyboard must be able to scroll it.) -->
<div role="alert" tabindex="0">
  {#each diagnosticsOf(error) as { file, line, severity, message }, index (index)}
    <p class="mono">
      <button class={{ error: severity === 'error' }} onclick={() => onpick(file, line)}>
        {file}:{line}: {severity}:
      </button>
      {message}
    </p>
  {:else}
    <p><Prose text={error.message} /></p>
  {/each}
</div>

<style>
  div {
    flex: none;
    max-height: 120px;
    padding: 8px 12px;
    background: var(--error-soft);
    box-shadow: inset 3px 0 var(--error);
    overflow: auto;
    white-space: pre-wrap;
  }
  button {
    font-weight: 700;
  }
  button:hover {
    text-decoration: underline;
  }
</style>
