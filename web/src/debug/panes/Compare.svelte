<!-- This run against another, or this thread against another. -->
<script lang="ts">
  import Choice from '../../ui/Choice.svelte';
  import DockTools from '../DockTools.svelte';
  import { useSession } from '../session.svelte';
  import CompareRuns from './CompareRuns.svelte';
  import CompareThreads from './CompareThreads.svelte';
  import type { View } from '../views';

  const { view }: { view: View } = $props();
  const { info } = useSession();
  let what = $state<'runs' | 'threads'>('runs');
</script>

<DockTools>
  <Choice
    label="What to compare"
    options={{ runs: 'Two runs', threads: `Two ${info.thread_word}s` }}
    bind:value={what}
  />
</DockTools>

<div class="scroll stack">
  {#if what === 'runs'}<CompareRuns />{:else}<CompareThreads {view} />{/if}
</div>

<style>
  div {
    padding: 10px 12px;
  }
</style>
