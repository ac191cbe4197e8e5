<!-- Everyone, for an administrator; one's own tokens, for anyone else. -->
<script lang="ts">
  import { answer, api } from '../api/client';
  import type { Person, Role } from '../api/types';
  import { attempt } from '../lib/notices.svelte';
  import { resource } from '../lib/resource.svelte';
  import Await from '../ui/Await.svelte';
  import Form from '../ui/Form.svelte';
  import Tool from '../ui/Tool.svelte';
  import Tokens from './Tokens.svelte';

  const { me }: { me: Person } = $props();
  const ROLES: Role[] = ['viewer', 'member', 'administrator'];
  const isAdministrator = $derived(me.role === 'administrator');
  const people = resource(async () => (isAdministrator ? answer(api.GET('/people')) : { people: [me], removed: [] }));
  let added = $state<{ name: string; role: Role }>({ name: '', role: 'member' });
  let restore = $state(false);
  const namesake = $derived(
    people.value?.removed.find((name) => name.toLowerCase() === added.name.trim().toLowerCase()),
  );

  async function add(): Promise<void> {
    await answer(api.POST('/people', { body: { ...added, restore: restore && Boolean(namesake) } }));
    added.name = '';
    restore = false;
    await people.refresh();
  }

  async function setRole({ id, role: old }: Person, select: HTMLSelectElement): Promise<void> {
    const role = select.value as Role;
    select.value = old;
    await attempt(() =>
      answer(api.PATCH('/people/{person}', { params: { path: { person: id } }, body: { role } })).then(people.refresh),
    );
  }

  async function remove({ id, name }: Person): Promise<void> {
    if (!confirm(`Remove ${name} and revoke their tokens and links? Their sessions stay.`)) return;
    await attempt(() =>
      answer(api.DELETE('/people/{person}', { params: { path: { person: id } } })).then(people.refresh),
    );
  }
</script>

{#snippet roles()}{#each ROLES as role (role)}<option>{role}</option>{/each}{/snippet}

<h1>{isAdministrator ? 'People' : 'Your tokens'}</h1>
{#if isAdministrator}
  <p class="muted">
    A viewer opens the team’s sessions. A member also makes and marks them. An administrator also manages people and
    every session.
  </p>
  <Form verb="Add" isInline onsubmit={add}>
    <label class="field">Name<input required bind:value={added.name} /></label>
    <label class="field">Role<select bind:value={added.role}>{@render roles()}</select></label>
  </Form>
  {#if namesake}
    <label class="row">
      <input type="checkbox" bind:checked={restore} />
      Someone called {namesake} was removed. Tick this if it is the same person, to give them their sessions back.
    </label>
  {/if}
{/if}
<Await of={people}>
  {#snippet children({ people: all })}
    {#each all as person (person.id)}
      <section class="card" aria-label={person.name}>
        <div class="bar">
          <h2 class="grow clip">{person.name}</h2>
          {#if isAdministrator && person.id !== me.id}
            <select
              aria-label="Role of {person.name}"
              value={person.role}
              onchange={(event) => setRole(person, event.currentTarget)}
            >
              {@render roles()}
            </select>
            <Tool icon="trash" label="Remove {person.name}" onclick={() => remove(person)} />
          {:else}
            <span class="chip">you, {person.role}</span>
          {/if}
        </div>
        <Tokens person={person.id} />
      </section>
    {/each}
  {/snippet}
</Await>

<style>
  .bar {
    height: 40px;
    background: var(--panel);
  }
</style>
