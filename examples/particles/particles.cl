// Moves particles under gravity, and counts how many end up in each column of a box.

typedef struct {
    float2 position;
    float2 velocity;
} Particle;

typedef struct {
    float width;
    float gravity;
    int columns;
} Box;

float2 bounce(Particle particle)
{
    float2 velocity = particle.velocity;
    if (particle.position.y <= 0) {
        velocity.y = fabs(velocity.y);
    }
    return velocity;
}

__kernel void advance(__global Particle *particles, __global int *counts, Box box, float dt)
{
    size_t id = get_global_id(0);
    Particle particle = particles[id];
    particle.velocity.y -= box.gravity * dt;
    particle.position += particle.velocity * dt;
    particle.position.x = clamp(particle.position.x, 0.0f, box.width);
    particle.velocity = bounce(particle);
    particles[id] = particle;

    int column = particle.position.x / box.width * box.columns;
    atomic_inc(&counts[column]);
}
