<!-- The tabs under the source. -->
<script lang="ts">
  import type { Component } from 'svelte';
  import { router } from '../lib/router.svelte';
  import Tabs from '../ui/Tabs.svelte';
  import LaneTable from './lanes/LaneTable.svelte';
  import Matrices from './matrices/Matrices.svelte';
  import Memory from './memory/Memory.svelte';
  import AllHits from './panes/AllHits.svelte';
  import Compare from './panes/Compare.svelte';
  import Output from './panes/Output.svelte';
  import SideBySide from './panes/SideBySide.svelte';
  import Snapshots from './panes/Snapshots.svelte';
  import { useSession } from './session.svelte';
  import Tensors from './tensors/Tensors.svelte';
  import type { View } from './views';

  const { view }: { view: View } = $props();
  const session = useSession();
  /** Below this, a tab's controls get a row of their own. */
  const NARROW_PX = 940;
  let width = $state(Infinity);
  const hasSides = $derived(session.info.findings.some((finding) => finding.places.length > 1));
  const tabs: { id: string; title: string; pane: Component<{ view: View }>; count?: number }[] = $derived([
    ...(session.isTriton ? [{ id: 'tensors', title: 'Tensors', pane: Tensors }] : []),
    { id: 'lanes', title: 'Lanes', pane: LaneTable },
    ...(hasSides ? [{ id: 'sides', title: 'Both sides', pane: SideBySide }] : []),
    ...(session.info.has_matrices ? [{ id: 'matrices', title: 'Matrices', pane: Matrices }] : []),
    { id: 'memory', title: 'Memory', pane: Memory },
    { id: 'hits', title: 'All hits', pane: AllHits },
    { id: 'output', title: 'Output', pane: Output as Component, count: session.info.n_printed },
    { id: 'snapshots', title: 'Snapshots', pane: Snapshots as Component, count: session.snapshots.length },
    { id: 'compare', title: 'Compare', pane: Compare },
  ]);
  const tab = $derived(tabs.find(({ id }) => id === router.get('tab')) ?? tabs[0]);
  const Pane = $derived(tab?.pane ?? LaneTable);
</script>

<section aria-label="Details" class={{ isNarrow: width < NARROW_PX }} bind:clientWidth={width}>
  <div class="bar">
    <Tabs
      label="Views"
      {tabs}
      selected={tab?.id ?? 'lanes'}
      onselect={(id) => router.set({ tab: id === tabs[0]?.id ? null : id })}
    />
  </div>
  <Pane {view} />
</section>

<style>
  section {
    display: grid;
    flex: 1;
    grid-template: 'tabs tools' 35px 'note note' auto 'body body' minmax(0, 1fr) / auto minmax(0, 1fr);
    min-height: 0;
  }
  .isNarrow {
    grid-template: 'tabs' 35px 'tools' auto 'note' auto 'body' minmax(0, 1fr) / minmax(0, 1fr);
  }
  .isNarrow::before {
    display: none;
  }
  section::before {
    content: '';
    grid-area: tools;
    border-bottom: 1px solid var(--border);
  }
  :where(section) > :global(:where(*)) {
    grid-area: body;
  }
  section > :global(p) {
    grid-area: note;
  }
  .bar {
    grid-area: tabs;
  }
</style>
