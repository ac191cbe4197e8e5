<!-- What the daemon is doing for this page, with a way to cancel it, or that it cannot be reached. -->
<script lang="ts">
  import { answer, api } from '../api/client';
  import type { Connection } from '../api/connection.svelte';
  import { identity } from '../api/identity.svelte';
  import { attempt } from '../lib/notices.svelte';
  import { capitalised, counted } from '../lib/words';

  const { connection }: { connection: Connection } = $props();
  const job = $derived(connection.jobs[0]);
  const mayCancel = $derived(
    identity.person?.role === 'administrator' || (job?.person ?? 0) === (identity.person?.id ?? 0),
  );
  const cancel = (id: number): Promise<void> =>
    attempt(() => answer(api.DELETE('/jobs/{id}', { params: { path: { id } } })));
</script>

<div class="row" role="status">
  {#if connection.isLost}
    <span class="chip warning">Connection lost. Reconnecting…</span>
  {:else if job}
    <span class="clip" title={job.stage}>
      {capitalised(job.stage)}{job.position ? `, behind ${counted(job.position, 'job')}` : ''}
    </span>
    {#if job.progress == null}<span class="spinner"></span>{:else}<progress value={job.progress} aria-label="Progress"
      ></progress>{/if}
    {#if mayCancel}<button type="button" class="link" onclick={() => cancel(job.id)}>Cancel</button>{/if}
  {/if}
</div>

<style>
  progress {
    width: 80px;
    accent-color: var(--accent);
  }
  .spinner {
    flex: none;
    order: -1;
    width: 13px;
    height: 13px;
    border: 2px solid var(--border-strong);
    border-top-color: var(--accent);
    border-radius: 50%;
    animation: spin 0.8s linear infinite;
  }
  @keyframes spin {
    to {
      rotate: 1turn;
    }
  }
</style>
