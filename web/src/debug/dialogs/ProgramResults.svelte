<!-- The replay of a captured launch, against what its program's own kernel wrote. -->
<script lang="ts">
  import { resource } from '../../lib/resource.svelte';
  import { useSession } from '../session.svelte';

  const { api } = useSession();
  const results = resource(api.results);
  const buffers = $derived(results.value?.buffers ?? []);
  const differing = $derived(buffers.filter((buffer) => buffer.differing > 0));
</script>

{#if results.error}
  <p class="warning">Not compared with the program’s own results: {results.error.message}</p>
{:else if differing.length > 0}
  {#each differing as buffer (buffer.name)}
    <p class="warning">
      The program’s own kernel wrote something else in {buffer.differing} of the {buffer.compared} elements of
      <code>{buffer.name}</code>.
    </p>
    <div class="card elements">
      <table>
        <thead><tr><th>Element</th><th>Here</th><th>In the program</th></tr></thead>
        <tbody>
          {#each buffer.differences as { element, replay, program } (element)}
            <tr><td><code>{element}</code></td><td>{replay}</td><td>{program}</td></tr>
          {/each}
        </tbody>
      </table>
    </div>
  {/each}
{:else if buffers.some((buffer) => buffer.close > 0)}
  <p class="good">The program’s own kernel wrote the same, but for the last digits of floats.</p>
{:else if buffers.length > 0}
  <p class="good">The program’s own kernel wrote the same, bit for bit.</p>
{/if}
{#if buffers.length > 0 && results.value?.not_compared.length}
  <p class="muted">Not compared with the program’s: {results.value.not_compared.join(', ')}.</p>
{/if}

<style>
  .elements {
    max-height: 12rem;
    overflow: auto;
  }
</style>
