"""Pedestrians: this file decides where they want to go and when, and JuPedSim moves them."""

import math
from dataclasses import dataclass, field

import jupedsim
import numpy as np
import shapely

from drfnet_ros.scene.complex_plane import as_complex
from drfnet_ros.scene.lights import Light
from drfnet_ros.simulation.avoidance import urges
from drfnet_ros.simulation.routes import Kerb, Route, Router
from drfnet_ros.simulation.traffic import Traffic

STEP_S = 0.1
_LOOKAHEAD_M = 1.2
_SUBSTEPS = 2
_SWERVE_MPS, _SWERVE_FADE_S, _WIDEST_SWERVE_M = 2.6, 6.0, 1.5


@dataclass
class Person:
    name: str
    agent: int
    aside_m: float
    xy_m: np.ndarray
    yaw_rad: float
    intended_rad: float
    fidget_m: float
    velocity_mps: np.ndarray = field(default_factory=lambda: np.zeros(2))
    lean_m: np.ndarray = field(default_factory=lambda: np.zeros(2))


@dataclass(eq=False)
class Party:
    """People who walk together; often just one."""

    route: Route
    along_m: float
    pace_mps: float
    restlessness: float
    obeys_red: bool
    kerb_gap_m: float
    resting_until_s: float
    members: list[Person] = field(default_factory=list)
    speed_mps: float = 0.0
    mood: float = 0.0
    swerve_m: float = 0.0
    haste: float = 0.0


def _turn(from_rad: float, to_rad: float) -> float:
    return math.remainder(to_rad - from_rad, math.tau)


class Crowd:
    """A steady number of parties, who walk, run, stand, wait at kerbs and change their minds."""

    def __init__(self, router: Router, rng: np.random.Generator, parties: int) -> None:
        self._router, self._rng, self._size = router, rng, parties
        self._world = jupedsim.Simulation(
            model=jupedsim.CollisionFreeSpeedModelV2(),
            geometry=router.walkable,
            dt=STEP_S / _SUBSTEPS,
        )
        self._stage = self._world.add_direct_steering_stage()
        self._journey = self._world.add_journey(jupedsim.JourneyDescription([self._stage]))
        self._parties: list[Party] = []
        # Places differ: commuters walk fast and straight, and visitors stroll, stop and linger.
        self._restlessness = math.exp(rng.normal(0, 0.6))
        self._usual_mps = rng.normal(1.3, 0.1) - 0.15 * math.log(self._restlessness)
        self._standing_share = rng.choice([0.03, 0.12, 0.3, 0.6], p=[0.3, 0.35, 0.27, 0.08])
        self._usual_rest_s = math.exp(rng.uniform(math.log(3), math.log(40)))
        self._leaving_share = 1 - 0.7 * rng.random() ** 4
        self._fidget_m = math.exp(rng.uniform(math.log(0.012), math.log(0.14)))
        self._comfort_m = rng.uniform(1.0, 1.8)
        self._entered = 0
        for _ in range(3 * parties):
            self._enter(-math.inf)

    @property
    def people(self) -> list[Person]:
        return [person for party in self._parties for person in party.members]

    def step(self, time_s: float, traffic: Traffic) -> None:
        self._enter(time_s)
        self._avoid_others()
        for party in list(self._parties):
            self._decide(party, time_s, traffic)
        self._world.iterate(_SUBSTEPS)
        people = self.people
        for person, shift in zip(people, self._rng.normal(0, 0.14, (len(people), 2)), strict=True):
            person.lean_m = 0.99 * person.lean_m + person.fidget_m * shift
            # JuPedSim changes velocity at once; bodies take a moment.
            pull_m = self._world.agent(person.agent).position + person.lean_m - person.xy_m
            person.velocity_mps += STEP_S * (16 * pull_m - 7 * person.velocity_mps)
            person.xy_m = person.xy_m + STEP_S * person.velocity_mps
            vx, vy = person.velocity_mps
            if vx * vx + vy * vy > 0.1:
                person.yaw_rad += 0.2 * _turn(person.yaw_rad, math.atan2(vy, vx))
            # The body turns towards where someone means to go before their path does.
            person.yaw_rad += 0.2 * _turn(person.yaw_rad, person.intended_rad)

    def _enter(self, time_s: float) -> None:
        rng = self._rng
        if len(self._parties) >= self._size:
            return
        restlessness = self._restlessness * math.exp(rng.normal(0, 0.6))
        if (route := self._router.route(None, restlessness)) is None:
            return
        style = rng.random()
        pace_mps = max(0.5, rng.normal(self._usual_mps, 0.2))
        if style < 0.11:
            pace_mps = rng.uniform(2.0, 5.3) if style < 0.06 else rng.uniform(0.3, 0.9)
        # Only those who are there from the start stand, or they would pile up.
        stands = time_s < 0 and rng.random() < self._standing_share
        party = Party(
            route,
            along_m=rng.uniform(0, 0.7) * route.length_m,
            pace_mps=pace_mps,
            restlessness=restlessness,
            obeys_red=rng.random() < 0.55,
            kerb_gap_m=rng.uniform(0.3, 1.5),
            resting_until_s=25 * self._rest_s() if stands else -math.inf,
            speed_mps=0.0 if stands else pace_mps,
        )
        if any(-1 < party.along_m - kerb.along_m < 12 for kerb in route.kerbs) and stands:
            return
        count = rng.choice([1, 2, 3], p=[0.68, 0.24, 0.08])
        left = route.at(party.along_m, 1) - route.at(party.along_m, 0)
        for aside_m in (np.arange(count) - (count - 1) / 2) * rng.uniform(0.6, 0.9):
            xy_m = route.at(party.along_m, aside_m)
            if not shapely.contains_xy(self._router.inside, *xy_m):
                continue
            if list(self._world.agents_in_range(tuple(xy_m), 0.5)):
                continue
            agent = self._world.add_agent(
                jupedsim.CollisionFreeSpeedModelV2AgentParameters(
                    position=tuple(xy_m),
                    journey_id=self._journey,
                    stage_id=self._stage,
                    radius=0.17,
                    time_gap=0.35,
                    strength_neighbor_repulsion=2.5,
                    range_neighbor_repulsion=0.15,
                )
            )
            self._world.agent(agent).target = tuple(xy_m)
            self._entered += 1
            yaw_rad = math.atan2(-left[0], left[1]) + stands * rng.normal(0, 1.2)
            fidget_m = min(self._fidget_m * math.exp(rng.normal(0, 0.8)), 0.35)
            name = f"p{self._entered}"
            party.members.append(Person(name, agent, aside_m, xy_m, yaw_rad, yaw_rad, fidget_m))
        if party.members:
            self._parties.append(party)

    def _avoid_others(self) -> None:
        if not (people := self.people):
            return
        sizes = [len(party.members) for party in self._parties]
        numbers = np.repeat(np.arange(len(sizes)), sizes)
        xy_m, velocity_mps = np.array([(p.xy_m, p.velocity_mps) for p in people]).swapaxes(0, 1)
        each = urges(as_complex(xy_m), as_complex(velocity_mps), numbers, self._comfort_m)
        starts = np.cumsum(sizes) - sizes
        for party, urge in zip(self._parties, np.add.reduceat(each, starts).tolist(), strict=True):
            change_mps = _SWERVE_MPS * math.tanh(urge.imag) - party.swerve_m / _SWERVE_FADE_S
            swerve_m = party.swerve_m + STEP_S * change_mps * min(party.speed_mps, 1)
            party.swerve_m = min(max(swerve_m, -_WIDEST_SWERVE_M), _WIDEST_SWERVE_M)
            party.haste = min(max(0.5 * urge.real, -0.5), 0.15)

    def _rest_s(self) -> float:
        """Heavy-tailed, as real pauses are: the longer someone has stood, the longer they stay."""
        return self._usual_rest_s * math.exp(self._rng.normal(-0.5, 1.3))

    def _decide(self, party: Party, time_s: float, traffic: Traffic) -> None:
        rng = self._rng
        arrived = party.along_m > party.route.length_m - 1
        crossing = any(-2 < party.along_m - kerb.along_m < 15 for kerb in party.route.kerbs)
        whim = rng.random() / (STEP_S * party.restlessness) + crossing
        if arrived and rng.random() < self._leaving_share:
            self._leave(party)
            return
        if arrived or whim < 0.003:
            here_m = party.route.at(party.along_m, 0)
            if route := self._router.route(here_m, party.restlessness):
                party.route, party.along_m = route, 0.0
        if (arrived or whim < 0.004) and rng.random() < 0.7:
            party.resting_until_s = max(party.resting_until_s, time_s + self._rest_s())

        party.mood += -party.mood * STEP_S / 6 + rng.normal(0, 0.02 * party.restlessness**0.5)
        wanted_mps = min(party.pace_mps * math.exp(party.mood + party.haste), 6.0)
        if time_s < party.resting_until_s:
            wanted_mps = 0.0
        if time_s > party.resting_until_s - 1.0:
            dx, dy = party.route.at(party.along_m + 2, 0) - party.route.at(party.along_m - 0.3, 0)
            for person in party.members:
                person.intended_rad = math.atan2(dy, dx)
        for kerb in party.route.kerbs:
            room_m = kerb.along_m - party.kerb_gap_m - party.along_m
            if -0.25 < room_m < 2.5 and self._must_wait(party, kerb, time_s, traffic):
                wanted_mps = min(wanted_mps, math.sqrt(max(room_m, 0)))
                if room_m < 0.1:
                    wait_s = time_s + rng.uniform(1.2, 2.5)
                    party.resting_until_s = max(party.resting_until_s, wait_s)
        party.speed_mps += min(max(wanted_mps - party.speed_mps, -2 * STEP_S), STEP_S)
        self._steer(party)

    @staticmethod
    def _must_wait(party: Party, kerb: Kerb, time_s: float, traffic: Traffic) -> bool:
        light = kerb.crossing.light(time_s) if kerb.crossing else Light.UNKNOWN
        if light == Light.RED and party.obeys_red:
            return True
        return light != Light.GREEN and traffic.threatens(kerb.middle_m, 3 if kerb.crossing else 5)

    def _steer(self, party: Party) -> None:
        """Everyone follows a point that moves along the route, and waits for stragglers."""
        worst_m = 0.0
        for person in party.members:
            agent = self._world.agent(person.agent)
            x_m, y_m = agent.position
            for share in (1.0, 0.3, 0.0):
                aside_m = share * (person.aside_m + party.swerve_m)
                target_m = party.route.at(party.along_m + _LOOKAHEAD_M, aside_m)
                if shapely.contains_xy(self._router.inside, *target_m):
                    agent.target = tuple(target_m)
                    break
            behind_m = math.hypot(target_m[0] - x_m, target_m[1] - y_m) - _LOOKAHEAD_M
            agent.model.desired_speed = party.speed_mps * min(max(1 + 0.25 * behind_m, 0.5), 1.25)
            worst_m = max(worst_m, behind_m)
        party.along_m += party.speed_mps * STEP_S * min(max(1.5 - 0.5 * worst_m, 0), 1)

    def _leave(self, party: Party) -> None:
        self._parties.remove(party)
        for person in party.members:
            self._world.mark_agent_for_removal(person.agent)
