<!-- Which engine ran, and what was and was not checked. Where room is short, the device's name gives way first. -->
<script lang="ts">
  import { ENGINES } from '../api/devices';
  import Icon from '../ui/Icon.svelte';
  import { coverageOf } from './coverage';
  import { useSession } from './session.svelte';

  const session = useSession();
  const { engine, device } = session.info;
  const coverage = $derived(coverageOf(session.info));
</script>

<button class="row" title="What was checked" onclick={() => (session.modal = { kind: 'checks' })}>
  <Icon name="chip" size={13} />
  <span>{ENGINES[engine]}</span>
  {#if engine !== 'sim'}<span class="device clip muted">{device}</span>{/if}
  <span class={['row', coverage.isWhole ? 'good' : 'warning']}>
    <Icon name={coverage.isWhole ? 'check' : 'warning'} size={12} /><span class="clip">{coverage.text}</span>
  </span>
</button>

<style>
  button {
    gap: 6px;
    height: 24px;
    margin-left: 4px;
    padding: 0 10px 0 8px;
    border: 1px solid var(--border);
    border-radius: 12px;
    background: var(--surface);
    font-size: 11.5px;
  }
  button:hover {
    border-color: var(--border-strong);
  }
  .device {
    flex-shrink: 1000;
    max-width: 220px;
  }
  span.row {
    gap: 3px;
    padding-left: 6px;
    border-left: 1px solid var(--border);
  }
</style>
