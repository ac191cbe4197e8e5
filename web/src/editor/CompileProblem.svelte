<!-- Why the daemon refused a source or a launch. -->
<script lang="ts">
  import { ApiError } from '../api/client';
  import Prose from '../ui/Prose.svelte';

  const { error }: { error: Error } = $props();
  const diagnostics = $derived(error instanceof ApiError ? error.diagnostics : []);
</script>

<!-- svelte-ignore a11y_no_noninteractive_tabindex (The keyboard must be able to scroll it.) -->
<div role="alert" tabindex="0">
  {#each diagnostics as { file, line, severity, message }, index (index)}
    <p class="mono"><b class={{ error: severity === 'error' }}>{file}:{line}: {severity}:</b> {message}</p>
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
</style>
